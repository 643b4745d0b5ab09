import pytest
from playwright.sync_api import expect

from tests.support.dashboard import DashboardClient
from tests.support.site import StubResponse, build_tree_site, respond_in_sequence
from tests.support.viewing import find_accessibility_violations, open_browser_page

XSS_PAYLOAD = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize("backend_project", ["files", "redis+mongo"], indirect=True)
def test_a_crawl_is_started_watched_retried_and_reported(backend_project, serve):
    site = serve(
        build_tree_site(60, delay=0.25)
        | {"/9": respond_in_sequence(StubResponse(status=404), f"<title>{XSS_PAYLOAD}</title>")}
    )
    dashboard = DashboardClient(backend_project)
    expect.set_options(timeout=60_000)
    with open_browser_page() as tab:

        def click_and_wait(name, role="link"):
            tab.get_by_role(role, name=name, exact=True).click()
            tab.wait_for_load_state()

        tab.goto(dashboard.url)
        expect(tab.locator("main")).to_contain_text("no crawls yet")
        click_and_wait("New crawl")
        tab.get_by_label("Start URL").fill(site.url)
        tab.get_by_label("More arguments").fill("concurrency = 4")
        assert find_accessibility_violations(tab) == []
        click_and_wait("Start", "button")
        expect(tab.get_by_role("group", name="Workers")).to_contain_text("s ago")
        expect(tab.locator("#state .badge")).to_have_text("completed")
        assert find_accessibility_violations(tab) == []
        click_and_wait("Queue")
        expect(tab.get_by_role("group", name="failed")).to_contain_text(f"{site.url}/9")
        click_and_wait("Retry failures", "button")
        click_and_wait("overview")
        click_and_wait("Resume", "button")
        expect(tab.locator("#state .badge")).to_have_text("completed")
        click_and_wait("Pages")
        tab.get_by_label("Search pages").fill("ONERROR")
        click_and_wait("Search", "button")
        click_and_wait(f"{site.url}/9")
        expect(tab.locator("dl").first).to_contain_text(XSS_PAYLOAD)
        expect(tab.get_by_role("group", name="Inlinks")).to_contain_text(f"{site.url}/2")
        assert find_accessibility_violations(tab) == []
        tab.get_by_label("Why was this URL not crawled?").fill("/elsewhere")
        click_and_wait("Explain", "button")
        expect(tab.locator("pre")).to_contain_text("no crawled page links to it")
        click_and_wait("Log")
        expect(tab.locator("main")).to_contain_text("Crawl ended: completed")
        click_and_wait("Report")
        tab.get_by_text("Missing descriptions").first.click()
        expect(tab.locator("details[open]").first.get_by_role("status")).to_have_text("1–25 of 56")
        assert tab.evaluate("origin") == "null"
