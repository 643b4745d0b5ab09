"""`scrapy copy` between files and MongoDB."""

from tests.support.project import wait_until
from tests.support.site import StubResponse, build_link_page, build_tree_site


def test_a_crawl_round_trips_through_mongodb_and_resumes(new_project, serve, mongo_uri):
    site = serve(build_tree_site(60) | {"/5": build_link_page("/gone", "mailto:a@b.c")})
    files, mongo, restored = new_project(), new_project(MONGO_URI=mongo_uri), new_project()
    files.crawl(site.url, run_pages=20, metadata="kept")
    assert "Copied 20 records" in files.run("copy", "--to", mongo_uri)
    assert "Copied 0 records" in files.run("copy", "--to", mongo_uri)
    assert mongo.read_contents() == files.read_contents()
    assert "Resuming" in mongo.crawl(site.url) and not site.repeated_paths
    mongo.run("copy", "--to", "backup.db")
    restored.run("copy", "--from", str(mongo.directory / "backup.db"))
    assert restored.read_contents() == mongo.read_contents()
    assert restored.get_status() | {"location": ""} == mongo.get_status() | {"location": ""}
    for command in (("why", "/gone"), ("export", "links"), ("queue", "list")):
        assert restored.run(*command) == mongo.run(*command)


def test_repeating_a_killed_copy_completes_it(new_project, serve):
    site = serve({"/": build_link_page(*range(400)), "*": lambda request: request.path * 100_000})
    source, target = new_project(), new_project()
    source.crawl(site.url, crawl="one")
    command = ("copy", "--to", f"{target.directory}/crawls/")
    process = source.start(*command)
    wait_until(lambda: list(target.directory.glob("crawls/*.sqlite")))
    process.kill()
    source.wait_for_exit(process, code=-9)
    source.run(*command)
    is_equal = target.read_contents() == source.read_contents()
    assert is_equal and target.get_status()["reason"] == "completed"


def test_a_backup_includes_the_downloads(new_project, serve):
    site = serve({"/": build_link_page("/a.csv"), "/a.csv": StubResponse("1,2", type="text/csv")})
    source, restored = new_project(), new_project()
    source.crawl(site.url, download="text/csv")
    source.run("copy", "--to", "backup.sqlite")
    restored.run("copy", "--from", str(source.directory / "backup.sqlite"))
    assert (restored.directory / restored.read_records(site)["/a.csv"].path).read_text() == "1,2"


def test_copy_rejects_an_unrelated_target_and_a_missing_source(project, serve):
    for name in ("one", "two"):
        project.crawl(serve(build_tree_site(2)).url, crawl=name)
    project.write_file("other.txt", "Text that is too long to be mistaken for an empty database.")
    assert "not a database" in project.run_expecting_error("copy", "--to", "other.txt", code=1)
    assert "another crawl" in project.run_expecting_error(
        "copy", "--to", "crawls/one.sqlite", code=1
    )
    assert "no crawl file" in project.run_expecting_error(
        "copy", "--from", "missing.sqlite", code=1
    )
    project.run("copy", "--to", "crawls/one.sqlite", "--merge")
    assert len(project.read_records(name="one")) == 4
