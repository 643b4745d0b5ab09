"""Defines the spider arguments. `make docs` generates docs/options.md from this model."""

import re
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from crawlers import __version__
from crawlers.options.tables import (
    CssOrXpath,
    DesignPatterns,
    ItemTables,
    JobTables,
    NamedQueries,
    NamedSelectors,
)
from crawlers.options.values import (
    BasicCredentials,
    BrowserSpec,
    ByteCount,
    CaseInsensitive,
    CookieMap,
    CssSelector,
    EmailAddresses,
    HeaderMap,
    LineList,
    MediaGlobs,
    NameList,
    NonNegativeSeconds,
    PatternList,
    PositiveCount,
    PositiveSeconds,
    ProxyUrl,
    QueryMap,
    ResourceKinds,
    RewriteRules,
    SingleLine,
    UrlList,
    ViewportList,
)
from crawlers.parsing.urls.fingerprint import UrlFingerprinter
from crawlers.parsing.urls.resolve import parse_user_url, strip_userinfo


class OptionRole(Enum):
    """How an option is stored and compared between the runs of a crawl."""

    SCOPE = "decides which URLs the crawl contains, so every run and worker must agree on it"
    TUNING = "is stored with the crawl, and may change between runs"
    RUN = "belongs to one run and is not stored"
    SECRET = "is never stored or shown, so every run must be given it"


def define_option(default: Any, role: OptionRole, description: str) -> Any:
    """Return a model field. `description` is its Markdown text in docs/options.md."""
    return Field(
        default,
        description=description,
        repr=role != OptionRole.SECRET,
        json_schema_extra={"role": role.name},
    )


def validate_crawl_name(name: str) -> str:
    """Return `name`, or raise ValueError if it is unsafe in a file name or a storage key."""
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError("a crawl name has up to 100 letters, digits, dots, dashes and underscores")
    return name


CrawlName = Annotated[str, AfterValidator(validate_crawl_name)]
SCOPE, TUNING, RUN, SECRET = OptionRole.SCOPE, OptionRole.TUNING, OptionRole.RUN, OptionRole.SECRET

CREDENTIAL_NAMES = ("headers", "cookies", "query", "auth", "token", "form_auth", "login", "scripts")
_BROWSER_OPTIONS = ("scripts", "screenshots", "accessibility", "scroll")


class CrawlOptions(BaseModel):
    """The validated, immutable options of a run."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    url: UrlList = define_option(
        (),
        SCOPE,
        "Start URLs. A bare host gets `https://`; `localhost` or an IP address, `http://`. "
        "`{1..500}`, `{01..12}` and `{0..100..20}` expand to numeric ranges.",
    )
    url_file: Path | None = define_option(
        None, RUN, "A file of start URLs, or of paths under `url`, queued in the file's order."
    )
    follow: bool = define_option(True, SCOPE, "Follow links. Redirects are followed either way.")
    scope: Annotated[Literal["host", "domain", "path", "all"], CaseInsensitive] = define_option(
        "host",
        SCOPE,
        "`host` (with or without `www.`, http or https; another port is another site), `domain` "
        "(subdomains too), `path` (under the start URL's directory) or `all`.",
    )
    include: PatternList = define_option(
        (), SCOPE, "Patterns, one of which a page must match. Start URLs and resources need not."
    )
    exclude: PatternList = define_option((), SCOPE, "Patterns that no fetched URL may match.")
    exclude_file: Path | None = define_option(
        None, RUN, "A file of more `exclude` patterns, one per line."
    )
    always: PatternList = define_option(
        (),
        SCOPE,
        "Patterns that are crawled despite `scope`, `include`, `exclude`, trap detection and "
        "the detection of [links that change data](browser.md#links-that-change-data).",
    )
    first: PatternList = define_option((), SCOPE, "Patterns that are crawled before the rest.")
    last: PatternList = define_option((), SCOPE, "Patterns that are crawled after the rest.")
    sitemaps: Annotated[Literal["auto", "on", "only", "off"], CaseInsensitive] = define_option(
        "auto",
        SCOPE,
        "`auto` (read them unless `depth` or `follow=false` is given), `on`, `only` (and follow "
        "no links) or `off`. A sitemap given as `url` is read unless this is `off`.",
    )
    resources: ResourceKinds = define_option(
        (),
        SCOPE,
        "Which linked resources to fetch: `all`, or any of `image script stylesheet og_image "
        "media font`. They are recorded as links either way.",
    )
    external: Annotated[Literal["record", "check"], CaseInsensitive] = define_option(
        "record",
        SCOPE,
        "`record` links to other sites, or `check` each once without following its links.",
    )
    download: MediaGlobs = define_option(
        (), SCOPE, "Media types whose bodies are saved as files: `application/pdf`, `image/*`."
    )
    drop_params: NameList = define_option(
        (),
        SCOPE,
        "Query parameters to omit from a URL's fingerprint, besides the usual tracking and "
        "session ID parameters. `*` is a wildcard.",
    )
    keep_params: NameList = define_option(
        (), SCOPE, "Query parameters that are never omitted from a fingerprint."
    )
    ignore_case: bool = define_option(False, SCOPE, "Paths that differ only in case are one page.")
    collapse_ids: bool = define_option(
        False, SCOPE, "Paths that differ only in a GUID are one page."
    )
    rewrite: RewriteRules = define_option(
        (),
        SCOPE,
        "Pairs of regular expression and replacement (`\\1` is the first group), applied to each "
        "URL before it is queued.",
    )
    items: ItemTables = define_option(
        {}, SCOPE, "Tables of [selectors that yield items](spiders.md#no-code-at-all)."
    )

    depth: Annotated[int, Field(ge=0, le=10**6)] | None = define_option(
        None, SCOPE, "Maximum link distance from a start URL. 0 fetches only the start URLs."
    )
    max_pages: PositiveCount | None = define_option(
        None, SCOPE, "Maximum pages in the whole crawl. Resources and link checks do not count."
    )
    max_time: PositiveSeconds | None = define_option(
        None, SCOPE, "Maximum duration of the whole crawl. Pauses do not count."
    )
    run_pages: PositiveCount | None = define_option(
        None, RUN, "Pause after this many pages in this run."
    )
    run_time: PositiveSeconds | None = define_option(
        None, RUN, "Pause after this duration in this run."
    )
    timeout: PositiveSeconds = define_option(
        30.0, TUNING, "Timeout for one response or one render."
    )
    max_size: ByteCount = define_option(
        20_000_000, TUNING, "Maximum body size, after decompression."
    )
    max_download: ByteCount = define_option(
        1_000_000_000, TUNING, "Maximum size of a file that `download` saves."
    )

    concurrency: Annotated[int, Field(ge=1, le=1000)] = define_option(
        8, TUNING, "Concurrent requests per host, per worker."
    )
    delay: NonNegativeSeconds = define_option(
        0.0, TUNING, "Minimum interval between requests to one host, over all workers."
    )
    rate: Annotated[float, Field(ge=0.001, le=10**9)] | None = define_option(
        None, TUNING, "Maximum requests per minute to one host, over all workers."
    )
    throttle: Annotated[Literal["adaptive", "fixed"], CaseInsensitive] = define_option(
        "adaptive",
        TUNING,
        "`adaptive` lowers the request rate while a host is overloaded; `fixed` does not.",
    )
    max_delay: PositiveSeconds = define_option(
        60.0,
        TUNING,
        "Maximum interval between requests under `adaptive`. A host that stays unavailable for "
        "ten times as long, and at least a minute, pauses the run.",
    )
    retries: Annotated[int, Field(ge=0, le=100)] = define_option(
        2, TUNING, "Retries after a connection error, a timeout, 408, 429 or 5xx."
    )
    retry_delay: NonNegativeSeconds = define_option(
        0.5, TUNING, "Delay before the first retry. It doubles, with jitter."
    )
    robots: bool = define_option(True, SCOPE, "Obey robots.txt, meta robots and `X-Robots-Tag`.")
    follow_nofollow: bool = define_option(
        False, SCOPE, "Ignore `nofollow` in `rel`, meta robots and `X-Robots-Tag`."
    )

    user_agent: LineList = define_option(
        (f"crawlers/{__version__}",), TUNING, "A `User-Agent` value, or a JSON list to rotate."
    )
    headers: HeaderMap = define_option({}, SECRET, "`Name: value` lines, or a JSON object.")
    cookies: CookieMap = define_option({}, SECRET, "`a=1; b=2`, or a JSON object.")
    query: QueryMap = define_option(
        {}, SECRET, "`a=1&b=2`, or a JSON object, added to each URL as it is sent."
    )
    auth: BasicCredentials | None = define_option(
        None, SECRET, "`user:password`, for HTTP Basic authentication."
    )
    token: SingleLine | None = define_option(None, SECRET, "A bearer token.")
    form_auth: BasicCredentials | None = define_option(
        None, SECRET, "`user:password`, for the site's [login form](credentials.md#login-forms)."
    )
    form_url: SingleLine | None = define_option(
        None, SECRET, "The URL or path of that form, if the start URL does not lead to it."
    )
    login: Path | None = define_option(None, SECRET, "A file from `scrapy login`.")
    proxy: ProxyUrl | None = define_option(
        None,
        SECRET,
        "An HTTP or SOCKS5 proxy for all requests, or `none`.",
    )
    verify_tls: bool = define_option(True, TUNING, "Verify TLS certificates.")
    allow_private: bool | None = define_option(
        None,
        TUNING,
        "Let requests reach loopback, private and link-local addresses. By default, only when a "
        "start URL is itself private.",
    )

    render: Annotated[Literal["auto", "always", "never", "spa"], CaseInsensitive] = define_option(
        "auto",
        SCOPE,
        "`auto` (the pages that need it), `always`, `never`, or `spa` (load the app once, then "
        "navigate with the History API).",
    )
    wait_for: CssSelector | None = define_option(
        None, TUNING, "A CSS selector to wait for on each page."
    )
    wait: NonNegativeSeconds = define_option(0.0, TUNING, "Extra time for each rendered page.")
    initial_wait: NonNegativeSeconds = define_option(
        0.0, TUNING, "Extra time after a tab's first load of a site."
    )
    scroll: bool = define_option(False, TUNING, "Scroll each page until no more content loads.")
    scripts: Path | None = define_option(None, SECRET, "A directory of page actions.")
    tabs: Annotated[int, Field(ge=1, le=100)] = define_option(
        4, TUNING, "Concurrent renders per worker."
    )
    browser: BrowserSpec = define_option(
        "chromium",
        SECRET,
        "`chromium`, `firefox`, `webkit`, an executable's path, or a remote browser's URL.",
    )
    renderer_url: Annotated[str, AfterValidator(parse_user_url)] | None = define_option(
        None, SECRET, "A rendering service to use instead of a browser."
    )
    renderer_token: SingleLine | None = define_option(
        None, SECRET, "The bearer token for `renderer_url`."
    )
    screenshots: ViewportList = define_option(
        (), TUNING, "Viewports to capture each page in: `phone`, `tablet`, `desktop` or `WxH`."
    )
    screenshot_of: CssSelector = define_option(
        "viewport", TUNING, "`viewport`, `page` (its full height) or a CSS selector."
    )
    accessibility: bool = define_option(False, TUNING, "Run axe-core on each page.")

    main_text: CssOrXpath | None = define_option(
        None, TUNING, "A selector for each page's main content. By default it is detected."
    )
    properties: NamedSelectors = define_option(
        {}, TUNING, "Named selectors, whose values are extracted from each page."
    )
    patterns: DesignPatterns = define_option(
        {}, TUNING, "Named selectors, whose matches are counted across the site."
    )
    technologies: Annotated[Path, AfterValidator(Path.absolute)] | None = define_option(
        None, TUNING, "A file or directory of additional rules, in Wappalyzer's format."
    )
    queries: NamedQueries = define_option({}, TUNING, "Named SQL queries for `scrapy query`.")

    crawl: CrawlName | None = define_option(
        None,
        RUN,
        "The crawl's name; by default its host and start time. Resumes an unfinished one.",
    )
    fresh: bool = define_option(
        False, RUN, "Start a new crawl even if this command has an unfinished one."
    )
    since: CrawlName | None = define_option(
        None, SCOPE, "An earlier crawl's name, or `last`: download only what has changed."
    )
    replay: CrawlName | None = define_option(
        None, SCOPE, "An earlier crawl's name, or `last`: take every response from it, offline."
    )
    workers: Annotated[int, Field(ge=1, le=256)] = define_option(
        1, RUN, "Worker processes on this machine."
    )
    keep_alive: bool = define_option(False, SCOPE, "Wait for new URLs when the queue is empty.")
    metadata: str | None = define_option(None, TUNING, "Free text stored with the crawl.")
    notify: EmailAddresses = define_option(
        (), RUN, "Email addresses that get the summary when the crawl ends or fails."
    )
    jobs: JobTables = define_option(
        {}, SECRET, "Tables of arguments that the [dashboard](dashboard.md) can start."
    )
    config: Path | None = define_option(None, RUN, "A TOML file of arguments.")

    @model_validator(mode="after")
    def _validate_rendering(self) -> Self:
        for name in _BROWSER_OPTIONS:
            # A login action needs no page to be rendered: see `check_actions`.
            is_disabled = self.render == "never" and name != "scripts"
            if getattr(self, name) and (is_disabled or self.renderer_url):
                conflict = "renderer_url" if self.renderer_url else "render=never"
                raise ValueError(
                    f"{name} needs a browser, so it conflicts with {conflict}; remove one"
                )
        if self.render == "spa" and self.renderer_url:
            raise ValueError("render=spa needs a browser, so it conflicts with renderer_url")
        return self

    @model_validator(mode="after")
    def _validate_form_url(self) -> Self:
        if self.form_url and not self.form_auth:
            raise ValueError("form_url needs form_auth=USER:PASSWORD")
        return self

    def dump_values(self, *roles: OptionRole) -> dict[str, Any]:
        """Return the non-default options of `roles` as JSON values.

        The start URLs are always included, without their user names and passwords.
        """
        values = self.model_dump(
            mode="json", include=get_option_names(*roles), exclude_defaults=True
        )
        if self.url:
            values["url"] = [strip_userinfo(url) for url in self.url]
        return values

    @property
    def credentials(self) -> list[str]:
        """The names of the credential options that are set. Userinfo in `url` counts as `auth`."""
        names = {name for name in CREDENTIAL_NAMES if getattr(self, name)}
        return sorted(names | {"auth" for url in self.url if strip_userinfo(url) != url})

    @property
    def host_unavailable_timeout(self) -> float:
        """The seconds for which a host may be unavailable before the crawl stops waiting."""
        return max(60, 10 * self.max_delay)

    @property
    def discovers_sitemaps(self) -> bool:
        """Whether the crawl discovers the sitemaps of its sites."""
        if self.sitemaps == "auto":
            return self.follow and self.depth is None
        return self.sitemaps != "off"

    def build_fingerprinter(self) -> UrlFingerprinter:
        return UrlFingerprinter(
            self.drop_params, self.keep_params, self.ignore_case, self.collapse_ids, self.rewrite
        )


def get_option_names(*roles: OptionRole) -> set[str]:
    """Return the names of the options that have one of `roles`."""
    role_markers = [{"role": role.name} for role in roles]
    return {
        name
        for name, field in CrawlOptions.model_fields.items()
        if field.json_schema_extra in role_markers
    }
