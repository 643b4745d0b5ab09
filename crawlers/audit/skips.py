"""Describes skipped URLs."""

import shlex
from collections import Counter
from itertools import batched

from crawlers.parsing.urls.resolve import get_host
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.rows import SkipRow
from crawlers.storage.shared_state import SharedState
from crawlers.storage.store import WITHOUT_LINKS, CrawlStore
from crawlers.terminal import format_count, format_table, get_command_name

OUTAGE_REASONS = (SkipReason.ROBOTS_UNREACHABLE, SkipReason.HOST_UNAVAILABLE)
_MAX_NAMED_HOSTS, _MAX_NAMED_PATTERNS = 5, 20


def describe_skip(skip: SkipRow) -> str:
    """Return the reason for `skip`, its remedy, and the rule that matched."""
    description = f"{skip.reason}, {SkipReason(skip.reason).advice}"
    return f"{description} ({skip.rule})" if skip.rule else description


def summarize_skips(store: CrawlStore) -> list[str]:
    """Return summary lines with the skip counts by reason, and the hosts that were unavailable."""
    if not (counts := Counter(store.count_skips())):
        return []
    rows = [(count, reason, SkipReason(reason).advice) for reason, count in counts.most_common()]
    lines = [f"Skipped {format_count(counts.total(), 'URL')}", format_table(rows, "  ")]
    if counts[SkipReason.DUPLICATE] or counts[SkipReason.TRAP]:
        lines += _describe_patterns(store, has_actions=bool(counts[SkipReason.UNSAFE_ACTION]))
    if any(counts[reason] for reason in OUTAGE_REASONS):
        skips = list(_find_outage_skips(store).items())
        lines.append("Unavailable hosts:")
        for host, skip in skips[:_MAX_NAMED_HOSTS]:
            lines.append(
                f"  {host}: {skip.reason}" + (f" ({skip.rule[:300]})" if skip.rule else "")
            )
        if len(skips) > _MAX_NAMED_HOSTS:
            lines.append(f"  and more; `{get_command_name()} query skipped` lists every URL.")
        lines.append(
            f"When a host is available, run `{get_command_name()} queue retry`, and crawl again "
            "by name. If it requires a long delay, raise max_delay."
        )
    return lines


def _describe_patterns(store: CrawlStore, *, has_actions: bool) -> list[str]:
    """Return a line for each pattern whose URLs were skipped, with the argument that lifts it."""
    causes = dict(SharedState.from_store(store).iter_used_patterns())
    if not causes:
        return []
    lines = [
        "These patterns were sampled and then skipped. To crawl one, add it with -a max_pages=N:"
    ]
    for glob, cause in sorted(causes.items())[:_MAX_NAMED_PATTERNS]:
        lines.append(f"  -a {shlex.quote(f'always={glob}')}  (samples had {cause})")
    if len(causes) > _MAX_NAMED_PATTERNS:
        lines.append(f"  and more; `{get_command_name()} query skipped` lists every URL.")
    if has_actions:
        lines.append("  An always pattern also allows the links that it matches to change data.")
    return lines


def _find_outage_skips(store: CrawlStore) -> dict[str, SkipRow]:
    """Return the first outage skip of each host. Stop once `_MAX_NAMED_HOSTS` is exceeded."""
    skips_by_host: dict[str, SkipRow] = {}
    skips = (
        skip
        for skip in store.iter_rows(SkipRow)
        if skip.reason in OUTAGE_REASONS and get_host(skip.url) not in skips_by_host
    )
    for batch in batched(skips, 500, strict=False):
        # A skip row remains in the store after a retry has fetched its URL.
        records = store.lookup_records([skip.key for skip in batch], WITHOUT_LINKS)
        for skip in batch:
            if skip.key not in records:
                skips_by_host.setdefault(get_host(skip.url), skip)
        if len(skips_by_host) > _MAX_NAMED_HOSTS:
            break
    return skips_by_host
