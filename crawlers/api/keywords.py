"""The keywords of `crawl` and `acrawl`, for editors and type checkers.

The options model validates them. Each also accepts the string form that `-a` takes.
"""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

from scrapy import Request, Spider

from crawlers.api.pages import CrawledPage
from crawlers.api.stored import StoredCrawl
from crawlers.frontier.hooks import CrawlProgress

StringOrList = str | Sequence[str]
FilePath = str | PathLike[str]
NameValuePairs = str | Mapping[str, str]
Duration = float | str
ByteSize = int | str


class CallbackKeywords(TypedDict, total=False):
    on_request: Callable[[Request], object]
    on_page: Callable[[CrawledPage], object]
    on_error: Callable[[CrawledPage], object]
    on_progress: Callable[[CrawlProgress], object]
    on_finish: Callable[[StoredCrawl], object]
    should_crawl: Callable[[str], object]
    should_stop: Callable[[CrawlProgress], object] | Callable[[], object]


class CrawlKeywords(CallbackKeywords, total=False):
    spider: type[Spider] | str
    settings: Mapping[str, Any]

    url_file: FilePath
    follow: bool
    scope: Literal["host", "domain", "path", "all"]
    include: StringOrList
    exclude: StringOrList
    exclude_file: FilePath
    always: StringOrList
    first: StringOrList
    last: StringOrList
    sitemaps: Literal["auto", "on", "only", "off"]
    resources: StringOrList
    external: Literal["record", "check"]
    download: StringOrList
    drop_params: StringOrList
    keep_params: StringOrList
    ignore_case: bool
    collapse_ids: bool
    rewrite: NameValuePairs | Sequence[tuple[str, str]]
    items: Mapping[str, Mapping[str, Any]]
    depth: int
    max_pages: int
    max_time: Duration
    run_pages: int
    run_time: Duration
    timeout: Duration
    max_size: ByteSize
    max_download: ByteSize
    concurrency: int
    delay: Duration
    rate: float
    throttle: Literal["adaptive", "fixed"]
    max_delay: Duration
    retries: int
    retry_delay: Duration
    robots: bool
    follow_nofollow: bool
    user_agent: StringOrList
    headers: NameValuePairs
    cookies: NameValuePairs
    query: NameValuePairs
    auth: str
    form_auth: str
    form_url: str
    token: str
    login: FilePath
    proxy: str
    verify_tls: bool
    allow_private: bool
    render: Literal["auto", "always", "never", "spa"]
    wait_for: str
    wait: Duration
    initial_wait: Duration
    scroll: bool
    scripts: FilePath
    tabs: int
    browser: str
    renderer_url: str
    renderer_token: str
    screenshots: StringOrList | bool
    screenshot_of: str
    accessibility: bool
    main_text: str
    properties: Mapping[str, StringOrList]
    patterns: Mapping[str, str]
    technologies: FilePath
    queries: Mapping[str, str]
    crawl: str
    fresh: bool
    since: str
    replay: str
    workers: int
    keep_alive: bool
    metadata: str
    notify: StringOrList
    jobs: Mapping[str, Mapping[str, Any]]
    config: FilePath
