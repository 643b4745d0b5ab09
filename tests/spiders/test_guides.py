"""Runs every example in the guides, and the example spiders."""

import csv
import re

import pytest
from scrapy import Spider

from crawlers import crawl
from crawlers.testing import fake_site
from tests.support.members import PASSWORD, LoginSite
from tests.support.project import ROOT, build_crawl_command
from tests.support.shop import CATEGORIES, adapt_for_fake_site, build_shop_site

EXAMPLES = ROOT / "examples" / "spiders"


def read_code_blocks(language):
    texts = ((ROOT / "docs" / name).read_text() for name in ("spiders.md", "python.md"))
    return re.findall(rf"```{language}\n(.*?)```", "".join(texts), re.S)


def build_runspider_command(path, url, *flags, **arguments):
    return ["runspider", str(path), *build_crawl_command(url, *flags, **arguments)[2:]]


@pytest.mark.parametrize(
    "code", read_code_blocks("python"), ids=range(len(read_code_blocks("python")))
)
def test_a_python_example_runs(code, monkeypatch):
    monkeypatch.setenv("SITE_PASSWORD", PASSWORD)
    names = {"__name__": "example"}
    with fake_site(adapt_for_fake_site(build_shop_site())):
        exec(compile(code, "example", "exec", dont_inherit=True), names)
        spiders = [
            value
            for value in names.values()
            if isinstance(value, type) and issubclass(value, Spider)
        ]
        for spider in spiders[1:] if "fake_site" not in code else ():
            result = crawl(spider=spider)
            assert (result.reason, [page.url for page in result.failures() if page.error]) == (
                "completed",
                [],
            )
            assert result.counts["items"] and all(all(item.values()) for item in result.items())


def test_selectors_in_a_config_file_yield_items(project, serve):
    site, config = serve(build_shop_site()), read_code_blocks("toml")[0]
    cards = (
        '[items.Card]\nurls = "/category/Pots"\neach = ".product"\nfields = {to = "a::attr(href)"}'
    )
    project.write_file("shop.toml", config + cards)
    output = project.run(*build_crawl_command(site.url, "-O", "all.jsonl", config="shop.toml"))
    assert "DeprecationWarning" not in output
    items = project.read_json_lines("all.jsonl")
    assert sorted(item["to"] for item in items if "to" in item) == sorted(
        f"{site.url}/product/{number}" for number in CATEGORIES["Pots"]
    )
    assert len(items) == 12 + 5
    assert {
        "url": f"{site.url}/product/3",
        "name": "Item 3",
        "sku": "S3",
        "image": f"{site.url}/i/3.png",
        "tags": ["new", "on sale"],
    } in items
    project.write_file("bad.toml", '[items.Product.fields]\nname = "h1["')
    line = project.run_expecting_error(*build_crawl_command(site.url, config="bad.toml"))
    assert "items.Product.fields.name" in line and "not a CSS or XPath selector" in line


@pytest.mark.parametrize("worker_count", [1, 2])
def test_stored_item_selectors_apply_without_the_config_file(project, serve, worker_count):
    site, config = serve(build_shop_site()), read_code_blocks("toml")[0]
    project.write_file("shop.toml", config)
    project.crawl(site.url, config="shop.toml", crawl="shop", run_pages=1)
    for argument in ("crawl=shop", "since=shop"):
        arguments = ["-a", argument, "-a", f"workers={worker_count}"]
        project.run("crawl", "site", *arguments, "-O", "items.jsonl")
        skus = [item.get("sku") for item in project.read_json_lines("items.jsonl")]
        assert len(skus) == 12 and "S3" in skus, argument


def test_the_catalogue_example_over_two_runs(backend_project, serve):
    site, path = serve(build_shop_site()), EXAMPLES / "catalogue.py"
    backend_project.run(*build_runspider_command(path, site.url, run_pages=6))
    output = backend_project.run(*build_runspider_command(path, site.url, "-O", "products.csv"))
    rows = [*csv.DictReader((backend_project.directory / "products.csv").open())]
    assert sorted((row["sku"], row["price"], row["category"]) for row in rows) == sorted(
        (f"S{number}", f"{number}.50", name)
        for name, numbers in CATEGORIES.items()
        for number in numbers
    )
    assert "12  Product" in output and site.repeated_paths == []
    assert len(backend_project.read_records(site)) == 1 + 5 + 12


def test_the_members_example_logs_in_on_each_worker_and_again(new_project, serve):
    members = LoginSite(80, request_limit=30)
    site, path = serve(members.pages), EXAMPLES / "members.py"
    failing_project = new_project(SITE_USER="me", SITE_PASSWORD="wrong-password-1")
    output = failing_project.run(*build_runspider_command(path, site.url), code=1)
    (error_line,) = (line for line in output.splitlines() if line.startswith("Error:"))
    assert "the form is still shown" in error_line and error_line.count("the same command") == 1
    assert sum(bool(request.body) for request in site.log) == 1
    project = new_project(SITE_USER="me", SITE_PASSWORD=PASSWORD)
    project.run(*build_runspider_command(path, site.url, run_pages=10))
    project.run(*build_runspider_command(path, site.url, "-O", "all.jsonl", workers=2))
    assert sorted(item["title"] for item in project.read_json_lines("all.jsonl")) == sorted(
        f"Page {number}" for number in range(80)
    )
    assert not project.find_stored_secrets(PASSWORD, *members.remaining_requests)


def test_genspider_parse_and_shell(project, serve):
    site = serve(build_shop_site())
    assert "runspider my_shop.py" in project.run("genspider", "my-shop", site.url)
    assert "already" in project.run_expecting_error("genspider", "my-shop", site.url)
    project.write_file("own/__init__.py", "")
    (project.directory / "my_shop.py").rename(project.directory / "own" / "my_shop.py")
    flags, url = ("-s", "SPIDER_MODULES=own"), f"{site.url}/product/2"
    assert "'title': 'Item 2'" in project.run("parse", url, "--nocolour", *flags)
    assert "Item 2" in project.run("shell", url, "-c", "response.css('title::text').get()", *flags)
    assert not (project.directory / "crawls").exists()
    project.crawl(None, "-O", "items.jsonl", *flags, spider="my-shop")
    assert {"url": url, "title": "Item 2"} in project.read_json_lines("items.jsonl")
