"""The treatment of each of Scrapy's meta keys, signals, stats and exceptions."""

from collections.abc import Mapping
from typing import Any

from crawlers.compat.treatments import (
    IMPLEMENTED,
    UNCHANGED,
    TreatmentKind,
    assign_treatment,
    refuse_with,
)
from crawlers.errors import CrawlError

META_KEYS = {
    **assign_treatment(
        UNCHANGED,
        """
        autothrottle_dont_adjust_delay cache_timestamp cached_response delay delayed dont_cache
        download_handler http_auth_domain http_pass http_user referrer_policy rule rule_name site
        """,
    ),
    **assign_treatment(
        IMPLEMENTED,
        """
        allow_offsite cookiejar depth depth_reset dont_merge_cookies dont_obey_robotstxt
        dont_redirect dont_retry download_latency download_maxsize download_slot download_timeout
        download_warnsize handle_httpstatus_all handle_httpstatus_list is_start_request
        max_retry_times proxy redirect_reasons redirect_times redirect_urls retry_times
        skip_dupefilter_once verbatim_url
        """,
    ),
    "bindaddress": refuse_with("Use the setting DOWNLOAD_BIND_ADDRESS."),
    "body_file": refuse_with("Use the argument download."),
    "priority_adjust": refuse_with("Remove it: a retry keeps its priority, after its backoff."),
    "proxy_headers": refuse_with("Put the credentials in the URL of the meta key proxy."),
    "redirect_http_codes": refuse_with("Use handle_httpstatus_list and response.follow."),
    **assign_treatment(
        refuse_with("Remove it: only http and https URLs are crawled."),
        "ftp_local_filename ftp_passive ftp_password ftp_user is_secure",
    ),
}

SIGNALS = {
    **assign_treatment(
        UNCHANGED,
        """
        engine_started engine_stopped feed_exporter_closed feed_slot_closed feed_slots_initialized
        item_dropped item_error item_scraped memusage_warning_reached request_left_downloader
        request_reached_downloader request_scheduled response_downloaded response_received
        scheduler_empty spider_closed spider_error spider_idle spider_opened
        """,
    ),
    **assign_treatment(
        IMPLEMENTED, "bytes_received headers_received request_dropped robots_parsed"
    ),
    **assign_treatment(
        refuse_with("It is sent only with JOBDIR, which is refused."),
        "spider_state_loaded spider_state_saving",
    ),
}

STATS = assign_treatment(
    IMPLEMENTED,
    """
    depth downloader dupefilter httpcache httpcompression httperror offsite request_depth_count
    request_depth_max retry robotstxt scheduler
    """,
) | assign_treatment(UNCHANGED, "urllength")
"""By first segment, for the components that are replaced. The others keep their own stats."""

EXCEPTIONS = {
    **assign_treatment(
        UNCHANGED,
        """
        CloseSpider ContractFail DontCloseSpider DropItem IgnoreRequest NotConfigured NotSupported
        ScrapyDeprecationWarning UnsupportedURLSchemeError UsageError
        """,
    ),
    **assign_treatment(
        IMPLEMENTED,
        """
        CannotResolveHostError DecompressionError DownloadCancelledError
        DownloadConnectionRefusedError DownloadFailedError DownloadTimeoutError
        ResponseDataLossError StopDownload
        """,
    ),
}

_REFUSED_META_KEYS = {
    name for name, treatment in META_KEYS.items() if treatment.kind == TreatmentKind.REFUSED
}


def check_meta(meta: Mapping[str, Any]) -> None:
    """Raise CrawlError if `meta` has a refused key. None is known before a request is made."""
    for name in _REFUSED_META_KEYS.intersection(meta):
        if meta[name] is not None:
            raise CrawlError(f"The meta key {name} is not supported. {META_KEYS[name].detail}")
