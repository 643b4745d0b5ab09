"""Finds redirect loops among stored records.

Different workers may fetch the hops of one loop, so no single request sees all of it.
"""

from collections.abc import Iterable
from dataclasses import replace

from crawlers.frontier.entries import EntryFactory
from crawlers.items import ErrorCode
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import CrawlRecord
from crawlers.storage.store import WITH_BODY, WITHOUT_LINKS, CrawlStore

MAX_REDIRECTS = 20
_MAX_TRIES_WITH_COOKIES = 3


class RedirectLoopDetector:
    def __init__(self, store: CrawlStore, entry_factory: EntryFactory) -> None:
        self._store = store
        self._entry_factory, self._fingerprinter = entry_factory, entry_factory.fingerprinter

    def mark_loops(self, records: Iterable[CrawlRecord]) -> list[QueueEntry]:
        """Store `redirect_loop` on one record of each loop that includes one of `records`.

        Return the entries to fetch again, where an apparent loop may not be one.
        """
        chains = [
            [record] for record in records if record.item.redirect_to and not record.item.error
        ]
        requeued: dict[str, QueueEntry] = {}
        for _ in range(MAX_REDIRECTS):
            if not chains:
                break
            key_pairs = [self._get_target_keys(chain[-1]) for chain in chains]
            keys = {key for pair in key_pairs for key in pair}
            targets = self._store.lookup_records(keys, WITHOUT_LINKS)
            open_chains = []
            for chain, (exact_key, key) in zip(chains, key_pairs, strict=True):
                target = targets.get(exact_key) or targets.get(key)
                if target and target.key == chain[0].key:
                    requeued |= {entry.key: entry for entry in self._resolve_loop(chain)}
                elif target and target.item.redirect_to:
                    open_chains.append([*chain, target])
            chains = open_chains
        return list(requeued.values())

    def _get_target_url(self, record: CrawlRecord) -> str:
        return self._fingerprinter.rewrite_url(record.item.redirect_to or "") or ""

    def _get_target_keys(self, record: CrawlRecord) -> tuple[str, str]:
        """Return the key for the exact target URL, and the target's fingerprint."""
        url = self._get_target_url(record)
        fingerprint = self._fingerprinter.get_fingerprint(url)
        return f"{fingerprint} {url}", fingerprint

    def _resolve_loop(self, loop: list[CrawlRecord]) -> list[QueueEntry]:
        restore_entry = self._entry_factory.restore_entry
        for hop, next_hop in zip(loop, [*loop[1:], loop[0]], strict=True):
            if self._get_target_url(hop) != next_hop.item.url and " " not in hop.key:
                # The site distinguishes two URLs with one fingerprint, as /?utm_source=x and /.
                entry = restore_entry(hop)
                entry.key, entry.record_key_override = self._get_target_keys(hop)[0], None
                entry.redirected_from = [*entry.redirected_from, entry.url]
                return [replace(entry, url=self._get_target_url(hop), found_on=hop.item.url)]
        retryable = [hop for hop in loop if hop.item.tries < _MAX_TRIES_WITH_COOKIES]
        if retryable and any(hop.get_header("set-cookie") is not None for hop in loop):
            return [replace(restore_entry(hop), tries=hop.item.tries) for hop in retryable]
        # The choice depends only on the loop, so all workers mark the same record.
        index = min(range(len(loop)), key=lambda index: loop[index].key)
        record = self._store.lookup_records([loop[index].key], WITH_BODY)[loop[index].key]
        record.item.error = ErrorCode.REDIRECT_LOOP
        hops = loop[index:] + loop[: index + 1]
        record.item.error_detail = " -> ".join(hop.item.url for hop in hops)
        self._store.write([record])
        return []
