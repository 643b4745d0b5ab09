"""The summary that is printed after a run and by `scrapy status`."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

from crawlers.audit.rendering import summarize_render_reasons
from crawlers.audit.scraping import summarize_scraping
from crawlers.audit.skips import describe_skip, summarize_skips
from crawlers.frontier.retryable import RETRYABLE_ERRORS, is_retryable_status
from crawlers.items import PAGE, ErrorCode, FetchedItem, LinkStatus, Page
from crawlers.storage.rows import MAY_NEED_BROWSER, NEEDS_BROWSER, RunRow, SitemapRow, SkipRow
from crawlers.storage.shared_state import SharedState
from crawlers.storage.store import CrawlStore, OutcomeCount, RecordQuery
from crawlers.terminal import format_count, format_table, get_command_name

_MAX_SITEMAP_LINES, _MAX_EXAMPLES = 10, 5
_ABSENT_SITEMAP = re.compile(r"status 4(?!08|29)|skipped as|it is (empty|not a sitemap)")
"""Problems which mean that a guessed sitemap does not exist, and are not reported."""
_PROXY_HINT = "Check the proxy's address and credentials in proxy, http_proxy or https_proxy."
_HINTS_BY_FAILURE: dict[str | int | None, str] = {
    ErrorCode.DNS: "Check the host name.",
    ErrorCode.CONNECTION: "Check the port, and that the server is running.",
    ErrorCode.TIMEOUT: "Raise the timeout with -a timeout=2m.",
    ErrorCode.TOO_LARGE: "Raise the size limit with -a max_size=100MB.",
    401: "The site requires a login: see auth, token and cookies.",
    429: "The site limits its rate: try -a rate=30.",
    403: "The site refuses this crawler, or requires a login.",
    404: "Check the URL.",
    407: _PROXY_HINT,
}


def sum_counts(outcomes: Iterable[OutcomeCount]) -> int:
    return sum(outcome.count for outcome in outcomes)


def count_by_status(outcomes: list[OutcomeCount]) -> dict[str, int]:
    """Return the number of records by error code or, if they have none, by HTTP status."""
    counts: Counter[str] = Counter()
    for outcome in outcomes:
        counts[outcome.error or str(outcome.status)] += outcome.count
    return dict(sorted(counts.items()))


def summarize_crawl(store: CrawlStore, *, has_ended: bool) -> list[str]:
    """Return the summary's lines. If the crawl has `ended` with at most one page, explain why."""
    all_outcomes, state = store.count_outcomes(), SharedState.from_store(store)
    outcomes = [outcome for outcome in all_outcomes if not outcome.link_status]
    page_count = sum_counts(outcome for outcome in outcomes if outcome.kind == PAGE)
    lines = [f"Fetched {format_count(page_count, 'page')}"]
    if resource_count := sum_counts(outcomes) - page_count:
        lines[0] += f" and {format_count(resource_count, 'resource')}"
    if outcomes:
        lines.append(_format_counts(count_by_status(outcomes)))
    if item_counts := store.count_items():
        lines.append(f"Stored {format_count(sum(item_counts.values()), 'item')}")
        lines.append(_format_counts(item_counts))
    lines += summarize_scraping(store, state)
    lines += _describe_exceptions(store, all_outcomes) + _describe_server_failures(outcomes)
    if since := store.get_info().options.get("since"):
        unchanged_count = sum(run.unchanged for run in store.iter_rows(RunRow))
        lines.append(f"{unchanged_count:,} were unchanged since {since}, and not downloaded again")
    if source := store.get_info().options.get("replay"):
        lines.append(f"The responses came from the crawl {source}, and no request was sent")
    lines += _describe_external_links(all_outcomes) + _describe_sitemaps(store)
    lines += _describe_rendering(store, state, all_outcomes) + summarize_skips(store)
    for url, target_url in islice(state.iter_start_redirects(), _MAX_EXAMPLES):
        lines.append(f"The start URL {url} redirects to {target_url}, so that site was crawled.")
    success_count = sum_counts(
        outcome for outcome in outcomes if not outcome.error and (outcome.status or 999) < 300
    )
    if has_ended and success_count <= 1 and not item_counts:
        lines += _explain_low_page_count(store)
    return lines


def _format_counts(counts: dict[str, int]) -> str:
    return format_table([(count, label) for label, count in counts.items()], "  ")


def _describe_exceptions(store: CrawlStore, outcomes: list[OutcomeCount]) -> list[str]:
    url_count = sum_counts(outcome for outcome in outcomes if outcome.error == ErrorCode.EXCEPTION)
    if not url_count:
        return []
    items = (record.item for record in store.iter_records(RecordQuery(links=False, failed=True)))
    failed = (item for item in items if item.error == ErrorCode.EXCEPTION)
    examples = islice(failed, min(url_count, _MAX_EXAMPLES))
    return [
        f"Code raised an exception on {format_count(url_count, 'URL')}. After a fix, run "
        f"`{get_command_name()} queue retry --error exception`, and crawl again by name.",
        *(f"  {item.url}: {item.outcome[:300]}" for item in examples),
    ]


def _describe_server_failures(outcomes: list[OutcomeCount]) -> list[str]:
    url_count = sum_counts(
        outcome
        for outcome in outcomes
        if outcome.error in RETRYABLE_ERRORS or is_retryable_status(outcome.status or 0)
    )
    pronoun = "its" if url_count == 1 else "their"
    line = (
        f"{format_count(url_count, 'URL')} failed on every try, so {pronoun} links are unknown. "
        f"`{get_command_name()} queue retry` queues failures again."
    )
    return [line] if url_count else []


def _describe_external_links(outcomes: list[OutcomeCount]) -> list[str]:
    ok, broken, unchecked = (
        sum_counts(outcome for outcome in outcomes if outcome.link_status == status)
        for status in LinkStatus
    )
    line = f"External links: {ok:,} ok, {broken:,} broken, {unchecked:,} could not be checked"
    return [line] if ok + broken + unchecked else []


def _describe_rendering(
    store: CrawlStore, state: SharedState, outcomes: list[OutcomeCount]
) -> list[str]:
    rendered_count = sum_counts(outcome for outcome in outcomes if outcome.rendered)
    lines = summarize_render_reasons(store.count_render_reasons(), rendered_count)
    not_found = (outcome for outcome in outcomes if outcome.status == 404 and outcome.kind == PAGE)
    if sum_counts(not_found) > rendered_count == 1 and "render" not in store.get_info().options:
        lines.append("If the pages with status 404 are routes of an app, pass -a render=spa.")
    if browser_error := state.get_browser_error():
        unrendered = RecordQuery(links=False, script_groups=(NEEDS_BROWSER, MAY_NEED_BROWSER))
        counts = Counter(record.script_group for record in store.iter_records(unrendered))
        lines.append(
            f"{format_count(counts[NEEDS_BROWSER], 'page')} needed a browser, and "
            f"{counts[MAY_NEED_BROWSER]:,} more run scripts that could not be checked. "
            f"{browser_error}"
        )
    return lines


def _describe_sitemaps(store: CrawlStore) -> list[str]:
    read_count = 0
    lines: list[str] = []
    for sitemap in store.iter_rows(SitemapRow):
        read_count += bool(sitemap.urls)
        if sitemap.problem and sitemap.urls:
            recovered = format_count(sitemap.urls, "URL")
            lines.append(
                f"The sitemap {sitemap.url} gave {recovered}, but has a fault: {sitemap.problem}."
            )
        elif sitemap.problem and (sitemap.found_on or not _ABSENT_SITEMAP.match(sitemap.problem)):
            lines.append(f"The sitemap {sitemap.url} could not be read: {sitemap.problem}.")
    if (omitted_count := len(lines) - _MAX_SITEMAP_LINES) > 0:
        lines[_MAX_SITEMAP_LINES:] = [f"{format_count(omitted_count, 'more sitemap')} had faults."]
    return [f"Read {format_count(read_count, 'sitemap')}", *lines] if read_count else lines


def _explain_low_page_count(store: CrawlStore) -> list[str]:
    start_items = [record.item for record in islice(store.iter_records(RecordQuery(depth=0)), 25)]
    # A skipped start URL has no found_on, and a skipped redirect target has its start URL.
    sources = {item.url for item in start_items if item.redirect_to} | {None}
    skips = (skip for skip in islice(store.iter_rows(SkipRow), 1000) if skip.found_on in sources)
    causes = [*filter(None, map(_diagnose_start_page, start_items))]
    causes += [f"{skip.url} was skipped: {describe_skip(skip)}." for skip in skips]
    return [f"Why so few pages: {cause}" for cause in causes[:3]]


def _diagnose_start_page(item: FetchedItem) -> str | None:
    """Return why `item` led to no other page, or None for a redirect."""
    if item.failed:
        # max_size does not lift the parser's limits, which have the same error code.
        is_parser_limit = item.error == ErrorCode.TOO_LARGE and "bytes" not in (
            item.error_detail or ""
        )
        hint = "" if is_parser_limit else _HINTS_BY_FAILURE.get(item.error or item.status, "")
        hint = _PROXY_HINT if (item.error_detail or "").startswith("the proxy ") else hint
        return f"{item.url} could not be crawled: {item.outcome}. {hint}".rstrip()
    if item.redirect_to:
        return None
    if item.kind != PAGE:
        return f"{item.url} is {item.content_type or 'a file'}, not an HTML page."
    if not any(link.kind == PAGE and link.url != item.url for link in item.links):
        if isinstance(item, Page) and item.rendered:
            return f"{item.url} shows no links to other pages. See wait_for, scroll and scripts."
        return f"{item.url} has no links to other pages in its HTML. It may need JavaScript."
    return f"every link on {item.url} failed or was skipped, as counted above."
