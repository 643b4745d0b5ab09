import argparse
import json
from typing import TYPE_CHECKING, Any

from crawlers.cli import StoredCrawlCommand, print_lines
from crawlers.terminal import format_table

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(StoredCrawlCommand):
    """List crawls, or one site's, or show one"""

    takes_arguments = True

    def syntax(self) -> str:
        return "[SITE] [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--crawl", metavar="NAME", help="show this crawl")
        parser.add_argument("--json", action="store_true", help="print JSON")

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.audit.status import get_status
        from crawlers.audit.summary import summarize_crawl

        if opts.crawl:
            with repository.open(opts.crawl) as crawl:
                status = get_status(crawl)
                if opts.json:
                    print(json.dumps(status, indent=2))
                else:
                    summary = summarize_crawl(crawl.store, has_ended=status["state"] == "ended")
                    print_lines(_format_details(status), *summary)
            return
        statuses = []
        for info in reversed(repository.list_crawls()):
            searched_text = " ".join([info.key, info.spider, *info.options.get("url", ())]).lower()
            if all(term.lower() in searched_text for term in opts.arguments):
                with repository.open(info.key) as crawl:
                    statuses.append(get_status(crawl))
        if opts.json:
            print(json.dumps(statuses, indent=2))
        elif statuses:
            print_lines(_format_list(statuses))
        else:
            print_lines(f"No crawls in {repository.catalog.location}.")


def _format_list(statuses: list[dict[str, Any]]) -> str:
    columns: tuple[str, ...] = ("name", "state", "reason", "pages", "failed", "waiting", "load_ms")
    columns += ("started_at", "metadata")
    rows = [[_format_cell(name, status[name]) for name in columns] for status in statuses]
    return format_table([[name.removesuffix("_at").upper() for name in columns], *rows])


def _format_details(status: dict[str, Any]) -> str:
    names = ("name", "state", "reason", "started_at", "ended_at", "metadata", "location", "waiting")
    values = {name: status[name] for name in names if status[name] is not None}
    rows = [(name, str(_format_cell(name, value))) for name, value in values.items()]
    rows.append(("workers", ", ".join(status["workers"]) or "none"))
    rows.append(("options", json.dumps(status["options"], ensure_ascii=False)[:500]))
    return format_table([(name.removesuffix("_at").title() + ":", value) for name, value in rows])


def _format_cell(name: str, value: Any) -> Any:
    if name.endswith("_at"):
        return f"{value[:10]} {value[11:19]} UTC"
    if isinstance(value, float):
        return round(value)
    return " ".join(value.split()) if isinstance(value, str) else "" if value is None else value
