"""Decides which requests of a crawl with credentials would change state on the site."""

from hashlib import blake2b

from crawlers.items import Link
from crawlers.options import CrawlOptions
from crawlers.parsing.unsafe_links import (
    UnsafeEvidence,
    find_request_evidence,
    find_text_evidence,
    is_read_request,
)
from crawlers.parsing.urls.resolve import HTTP_PREFIXES
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.parsing.urls.unsafe import (
    find_url_evidence,
    find_verb_evidence,
    is_logout_url,
    parse_url,
)
from crawlers.storage.shared_state import SharedState


class UnsafeActionDetector:
    """Each `find_*` method returns None if it has no evidence against the request."""

    def __init__(self, options: CrawlOptions, state: SharedState) -> None:
        self._state = state
        self._fingerprinter = options.build_fingerprinter()
        start_parameters = (name for url in options.url for name, _ in parse_url(url).parameters)
        self._session_parameters = {*options.query, *start_parameters}

    def find_in_url(self, url: str) -> UnsafeEvidence | None:
        parsed = parse_url(url)
        if is_logout_url(parsed):
            return UnsafeEvidence(SkipReason.LOGOUT, "the URL")
        rule = find_url_evidence(parsed, self._session_parameters)
        return (
            UnsafeEvidence(SkipReason.UNSAFE_ACTION, rule)
            if rule
            else self._get_markup_evidence(url)
        )

    def find_in_link(self, page_url: str, link: Link) -> UnsafeEvidence | None:
        if link.malformed or not link.url.startswith(HTTP_PREFIXES):
            return None
        if by_markup := self._get_markup_evidence(link.url, page_url):
            return by_markup
        # Crawls of version 0.1 have no markup evidence.
        by_text = link.text and not link.fragment and find_text_evidence(link.text, link.url)
        return by_text if by_text and link.url != page_url else None

    def find_in_script_request(self, method: str, url: str, body: bytes) -> UnsafeEvidence | None:
        """Scripts put a CSRF token on reads too, and may read by POST."""
        parsed = parse_url(url)
        if is_logout_url(parsed):
            return UnsafeEvidence(SkipReason.LOGOUT, "the URL")
        if method != "GET":
            rule = find_request_evidence(method, url, body)
            return UnsafeEvidence(SkipReason.UNSAFE_ACTION, rule) if rule else None
        if is_read_request(parsed) and not find_verb_evidence(parsed):
            return self._get_markup_evidence(url)
        return self.find_in_url(url)

    def add_markup_evidence(self, url: str, page_url: str, evidence: UnsafeEvidence) -> None:
        """Share what a link's markup shows with all workers, because stored links lack it."""
        if not self.find_in_url(url):
            digest = self._compute_digest(url, page_url if evidence.is_link_only else "")
            self._state.add_unsafe_link(digest, evidence.reason, evidence.rule)

    def _get_markup_evidence(self, url: str, page_url: str = "") -> UnsafeEvidence | None:
        stored = self._state.get_unsafe_link(self._compute_digest(url, page_url))
        return UnsafeEvidence(SkipReason(stored[0]), stored[1]) if stored else None

    def _compute_digest(self, url: str, page_url: str) -> str:
        """A digest is short, and holds none of the URL's secrets."""
        fingerprint = self._fingerprinter.get_fingerprint(
            self._fingerprinter.rewrite_url(url) or url
        )
        text = f"{fingerprint} {page_url}"
        return blake2b(text.encode(errors="replace"), digest_size=10).hexdigest()
