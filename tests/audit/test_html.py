from playwright.sync_api import expect

from tests.support.faulty import build_anchor, build_valid_page
from tests.support.viewing import find_accessibility_violations, open_browser_page

XSS_PAYLOAD = "</script><img src=x onerror=alert(1)>"


def test_the_report_works_offline_by_keyboard_and_passes_axe(project, serve):
    escaped = XSS_PAYLOAD.replace("<", "&lt;")
    pages = {
        f"/docs/{index}": build_valid_page(f"Doc {index}", build_anchor("/gone", escaped))
        for index in range(30)
    }
    pages["/docs/7"] = build_valid_page("Doc 7", "<img src=data:,><button></button>", title=escaped)
    site = serve(pages | {"/": build_valid_page("home", "".join(map(build_anchor, pages)))})
    project.crawl(site.url, metadata=XSS_PAYLOAD)
    project.run("report", "-o", "all.html")
    project.crawl(site.url + "/docs/7", follow=False, screenshots="phone", accessibility=True)
    assert "accessibility" in project.run("report", "-o", "one.html")
    with open_browser_page(offline=True) as tab:
        tab.goto((project.directory / "all.html").as_uri())
        finding = tab.locator("details.card").first
        finding.locator("summary").press("Enter")
        expect(finding).to_contain_text("Broken links")
        expect(finding.get_by_role("status")).to_have_text("1–25 of 29")
        expect(finding.locator("tbody tr").first).to_contain_text(XSS_PAYLOAD)
        page_table = tab.locator("[data-query=pages]")
        page_table.get_by_role("button", name="Inlinks").press("Enter")
        page_table.get_by_role("button", name="Inlinks").press("Enter")
        expect(page_table.locator("tbody button").first).to_have_text("/")
        expect(tab.locator(".tree summary")).to_contain_text(["32 pages", "docs 30 pages"])
        assert find_accessibility_violations(tab) == []
        page_table.get_by_role("searchbox").fill("ONERROR")
        page_table.locator("tbody button").first.press("Enter")
        dialog = tab.get_by_role("dialog")
        expect(dialog.locator("dl")).to_contain_text(XSS_PAYLOAD)
        for name in ("Inlinks", "Outlinks"):
            expect(dialog.get_by_role("table", name=name).locator("tbody")).to_have_text("/200")
        assert find_accessibility_violations(tab) == [] and not tab.locator("img").count()
        tab.goto((project.directory / "one.html").as_uri() + "#screenshots")
        expect(tab.locator("figure img")).to_have_js_property("naturalHeight", 720)
        assert find_accessibility_violations(tab) == []
