from email import message_from_bytes

from aiosmtpd.controller import Controller

from tests.support.faulty import build_anchor, build_valid_page
from tests.support.servers import find_free_port


def test_summary_is_mailed_when_a_crawl_ends_or_fails(new_project, serve):
    mails, site = [], serve({"/": build_valid_page("home", build_anchor("/gone"))})

    class RecordingSmtpHandler:
        async def handle_DATA(self, server, session, envelope):
            mails.append((envelope.rcpt_tos, message_from_bytes(envelope.content)))
            return "250 OK"

    (smtp := Controller(RecordingSmtpHandler(), "127.0.0.1", find_free_port())).start()
    project = new_project(MAIL_HOST="127.0.0.1", MAIL_PORT=str(smtp.port))
    project.environment["CRAWLERS_NOTIFY"] = "a@example.com, b@example.com"
    try:
        project.crawl(site.url, crawl="one", run_pages=1)
        project.crawl(crawl="one", workers=2)
        project.crawl(site.url + "/gone", crawl="two", code=1)
    finally:
        smtp.stop()
    assert [mail["Subject"] for _, mail in mails] == ["Crawl one: completed", "Crawl two: failed"]
    assert mails[0][0] == ["a@example.com", "b@example.com"]
    assert b"Fetched 2 pages" in mails[0][1].get_payload(decode=True)
    assert "could not be mailed" in project.crawl(site.url)
