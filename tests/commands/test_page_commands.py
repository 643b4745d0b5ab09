"""`scrapy shell`, `fetch`, `view` and `parse` see a page as the crawl does."""

from tests.support.members import PASSWORD, LoginSite
from tests.support.site import StubResponse, build_redirect, build_text_response

SCRIPTED_PAGE = (
    "<title>Shop</title><a href=/other>Other</a><main><p>Welcome to the shop.</p></main><script>"
    "document.querySelector('main').innerHTML += "
    "'<a href=/added>' + 'New offer '.repeat(40) + '</a>'"
    "</script>"
)
SPIDER = """
from scrapy import FormRequest
from crawlers.spiders.site import SiteSpider

class Members(SiteSpider):
    name = "members"
    login_url = "/login"
    routes = {"*/1": "parse_child"}
    password = ""

    def log_in(self, response):
        return FormRequest(response.url, formdata={"username": "a", "password": self.password})

    def parse(self, response):
        yield {"root": response.css("title::text").get()}
        yield response.follow("/1")

    def parse_child(self, response):
        yield {"child": response.css("title::text").get()}
"""


def test_fetch_and_shell_render_a_page_that_the_crawl_would_render(project, serve):
    site = serve({"/": build_redirect("/shop"), "/shop": SCRIPTED_PAGE, "/added": "New"})
    assert "New offer New offer" in project.run("fetch", "--spider", "site", site.url)
    assert "New offer New offer" not in project.run("fetch", site.url, "-a", "render=never")
    code = f"fetch('{site.url}/shop') or response.css('main a::attr(href)').getall()"
    assert project.run("shell", "-c", code) == "['/added']\n"
    assert not [*project.directory.iterdir()]


def test_the_commands_log_in_with_the_spiders_method(project, serve):
    site = serve(LoginSite(3).pages)
    project.write_file("own.py", SPIDER)
    flags = ("-s", "SPIDER_MODULES=own", "--spider", "members", "-a", f"password={PASSWORD}")
    assert "Page 2" in project.run("fetch", f"{site.url}/2", *flags)
    output = project.run("parse", site.url, "-d", "2", "--nocolour", *flags)
    assert "{'root': 'Page 0'}, {'child': 'Page 1'}" in output and "Warning" not in output
    error = project.run_expecting_error("parse", site.url, *flags, "-a", "password=wrong", code=1)
    assert "The login at" in error
    assert not (project.directory / "crawls").exists()


def test_the_console_renews_a_login_and_survives_a_failed_fetch(project, serve):
    members = LoginSite(3, request_limit=2)
    site = serve(
        members.pages | {"/robots.txt": build_text_response("User-agent: *\nDisallow: /x")}
    )
    project.environment["SCRAPY_PYTHON_SHELL"] = "python"
    show_title = "print('title:', response.css('title::text').get())"
    lines = [show_title, f"fetch('{site.url}/x')", "print('response:', response)"]
    lines += [f"fetch('{site.url}/{number}'); {show_title}" for number in (1, 2)]
    flags = ("-a", f"form_auth=a:{PASSWORD}", "-a", f"form_url={site.url}/login")
    output = project.run("shell", site.url, *flags, stdin_text="\n".join(lines) + "\n")
    assert all(f"title: Page {number}" in output for number in range(3)), output
    assert "Error: Cannot fetch" in output and "response: None" in output
    assert members.login_count > 1


def test_fetch_options_local_files_and_view(project, serve):
    site = serve({"/": build_redirect("/gone"), "/gone": StubResponse("Gone", status=404)})
    project.write_file("items.jsonl", "kept")
    feeds = 'FEEDS={"items.jsonl": {"format": "jsonl", "mode": "overwrite"}}'
    assert project.run("fetch", site.url, "-s", feeds) == "Gone\n"
    assert (project.directory / "items.jsonl").read_text() == "kept"
    assert "< Location: /gone" in project.run("fetch", site.url, "--no-redirect", "--headers")
    project.run("fetch", site.url.replace("//", "//user:secret@") + "/gone")
    assert site.log[-1].headers["Authorization"] == "Basic dXNlcjpzZWNyZXQ="
    project.write_file("page.html", "<title>Local</title>")
    assert project.run("shell", "./page.html", "-c", "response.css('::text').get()") == "Local\n"
    project.environment |= {"BROWSER": "echo", "TMPDIR": str(project.directory)}
    assert project.run("view", site.url).startswith("file://")


def test_bad_input_gets_one_line(project, serve):
    site = serve({"/robots.txt": build_text_response("User-agent: *\nDisallow: /")})
    for command in (["fetch"], ["parse"], ["shell", "-c", "1"]):
        assert "robots" in project.run_expecting_error(*command, site.url, code=1)
        assert "render" in project.run_expecting_error(*command, site.url, "-a", "render=maybe")
        assert "no spider" in project.run_expecting_error(*command, site.url, "--spider", "absent")
