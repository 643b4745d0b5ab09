CREATE TABLE IF NOT EXISTS crawl (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    spider TEXT NOT NULL,
    options JSON_TEXT NOT NULL,
    scope JSON_TEXT NOT NULL,
    started_at TEXT NOT NULL,
    ended_at TEXT,
    reason TEXT
);

CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    machine TEXT NOT NULL,
    pid INTEGER NOT NULL,
    options JSON_TEXT NOT NULL,
    started_at TEXT NOT NULL,
    ended_at TEXT,
    reason TEXT,
    fetched INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    unchanged INTEGER NOT NULL,
    heard_at TEXT NOT NULL,
    rate REAL NOT NULL
);

CREATE TABLE IF NOT EXISTS log (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    worker TEXT NOT NULL,
    level TEXT NOT NULL,
    text TEXT NOT NULL,
    at TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS starts (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    url TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS notes (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    value TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS skips (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    url TEXT NOT NULL,
    reason TEXT NOT NULL,
    rule TEXT,
    found_on TEXT,
    final BOOL_INT NOT NULL,
    entry JSON_TEXT
);

CREATE TABLE IF NOT EXISTS robots (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    text TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS sitemaps (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    url TEXT NOT NULL,
    found_on TEXT,
    urls INTEGER,
    problem TEXT
);

CREATE TABLE IF NOT EXISTS listings (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    url TEXT NOT NULL,
    sitemap TEXT NOT NULL,
    lastmod TEXT,
    depth INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS requests (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    entry JSON_TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS attached (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    fields JSON_TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS item_fields (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    collection TEXT NOT NULL,
    name TEXT NOT NULL
);

-- Each collection also has a view, with a column for each field.
CREATE TABLE IF NOT EXISTS scraped (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    collection TEXT NOT NULL,
    page TEXT,
    found_on TEXT,
    fields JSON_TEXT NOT NULL,
    scraped_at TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS scraped_pages ON scraped (page) WHERE page IS NOT NULL;

CREATE TABLE IF NOT EXISTS analyses (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    stamp TEXT NOT NULL,
    results JSON_TEXT NOT NULL,
    errors JSON_TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS texts (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    text BLOB -- zstd
);

CREATE TABLE IF NOT EXISTS records (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    url TEXT NOT NULL,
    kind TEXT NOT NULL,
    method TEXT NOT NULL,
    status INTEGER,
    error TEXT,
    error_detail TEXT,
    redirect_to TEXT,
    redirected_from JSON_TEXT NOT NULL,
    content_type TEXT,
    size INTEGER,
    depth INTEGER NOT NULL,
    found_on TEXT,
    elapsed_ms REAL,
    fetched_at TEXT NOT NULL,
    tries INTEGER NOT NULL,
    external BOOL_INT NOT NULL,
    title TEXT,
    link_status TEXT,
    noindex BOOL_INT NOT NULL,
    nofollow BOOL_INT NOT NULL,
    rendered BOOL_INT,
    js_errors JSON_TEXT,
    failed_requests JSON_TEXT,
    action_errors JSON_TEXT,
    load_ms REAL,
    lcp_ms REAL,
    cls REAL,
    screenshots JSON_TEXT,
    accessibility JSON_TEXT,
    script_group TEXT,
    unchanged_since TEXT,
    entry JSON_TEXT,
    path TEXT,
    sha256 TEXT,
    render_reason TEXT
);

CREATE INDEX IF NOT EXISTS records_outcome
ON records (kind, status, error, link_status, rendered, elapsed_ms);
CREATE INDEX IF NOT EXISTS records_render_reason ON records (render_reason)
WHERE render_reason IS NOT NULL;

-- The large columns have a separate table, so that a scan of records reads few database pages.
-- The bodies are the last columns, so that reading links does not load them.
CREATE TABLE IF NOT EXISTS contents (
    id INTEGER PRIMARY KEY REFERENCES records,
    headers JSON_TEXT NOT NULL,
    links BLOB,
    body BLOB,
    served_body BLOB
);
