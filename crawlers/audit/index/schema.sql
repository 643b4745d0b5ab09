-- The views from `pages` onwards are public. All other tables and views are internal.
CREATE TABLE index_metadata (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- One row per URL fingerprint (`key`). The id, source and target columns elsewhere refer to it.
CREATE TABLE urls (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, url TEXT NOT NULL);

CREATE TABLE fetched (
    id INTEGER PRIMARY KEY,
    record_version TEXT,
    host TEXT,
    verdict TEXT, -- ok, broken or unchecked
    has_unknown_links INTEGER, -- a page of the site whose links are unknown, or only partly known
    has_content INTEGER, -- an HTML page of the site whose content was fetched and analysed
    url TEXT, kind TEXT, method TEXT, status INTEGER, error TEXT, error_detail TEXT,
    redirect_to TEXT, content_type TEXT, size INTEGER, depth INTEGER, found_on TEXT,
    elapsed_ms REAL, fetched_at TEXT, external INTEGER, noindex INTEGER, path TEXT,
    title TEXT, rendered INTEGER, load_ms REAL, lcp_ms REAL, cls REAL,
    description TEXT, language TEXT, canonical TEXT, canonical_id INTEGER, canonical_count INTEGER,
    h1 TEXT, h1_count INTEGER, words INTEGER, reading_ease REAL, grade REAL, text_hash TEXT,
    outlinks INTEGER, modified TEXT,
    is_canonicalized INTEGER DEFAULT 0, -- its canonical URL is another page
    -- The last URL of its redirect chain, which may have no row here.
    final_id INTEGER, hops INTEGER DEFAULT 0, chain TEXT
);
CREATE INDEX fetched_final ON fetched (final_id);

CREATE TABLE edges (
    source INTEGER, link_index INTEGER,
    target INTEGER, -- null if the link is malformed
    clickable INTEGER, -- not a resource, a canonical or an alternate
    raw_url TEXT, -- the URL as linked, or null if it equals urls.url of the target
    fragment TEXT, kind TEXT, text TEXT, rel TEXT, region TEXT,
    PRIMARY KEY (source, link_index)
) WITHOUT ROWID;

CREATE TABLE anchors (source INTEGER, name TEXT, PRIMARY KEY (source, name)) WITHOUT ROWID;
CREATE TABLE host_links (source INTEGER, host TEXT, links INTEGER, PRIMARY KEY (source, host)) WITHOUT ROWID;
CREATE TABLE alternates (source INTEGER, language TEXT, url TEXT, target INTEGER, valid INTEGER);
CREATE INDEX alternates_source ON alternates (source);
CREATE TABLE insecure_resources (source INTEGER, url TEXT, kind TEXT);
CREATE INDEX insecure_source ON insecure_resources (source);
CREATE TABLE text_signatures (source INTEGER PRIMARY KEY, minhash BLOB);
CREATE TABLE page_analyses (source INTEGER PRIMARY KEY, results TEXT, errors TEXT, captures TEXT);
CREATE TABLE index_failures (url TEXT, stage TEXT, error TEXT, PRIMARY KEY (url, stage)) WITHOUT ROWID;

-- The tables below are rebuilt by each update.
CREATE TABLE inlink_counts (id INTEGER PRIMARY KEY, inlinks INTEGER);
CREATE TABLE click_depths (id INTEGER PRIMARY KEY, click_count INTEGER);
CREATE INDEX reach_clicks ON click_depths (click_count);
CREATE TABLE similar_pages (id INTEGER PRIMARY KEY, other_id INTEGER, similarity REAL);
CREATE TABLE skips (id INTEGER PRIMARY KEY, reason TEXT, rule TEXT, found_on TEXT);
CREATE TABLE sitemap_listings (id INTEGER PRIMARY KEY, sitemap TEXT, lastmod TEXT);
CREATE TABLE attached_fields (id INTEGER PRIMARY KEY, fields TEXT);
CREATE TABLE scraped (collection TEXT, found_on TEXT, fields TEXT);

-- Pages of the site that were found and not read. Any of them may link to any other page.
CREATE TABLE uncovered_pages (id INTEGER PRIMARY KEY, reason TEXT);

CREATE VIEW page_failures AS
SELECT url, key AS stage, value AS error
FROM page_analyses JOIN fetched ON fetched.id = source, json_each(errors) WHERE errors IS NOT NULL
UNION ALL SELECT * FROM index_failures;

CREATE VIEW indexable AS
SELECT * FROM fetched WHERE has_content AND NOT noindex AND NOT is_canonicalized;

-- CROSS JOIN makes the final record the outer loop, so a filter on it reads few edges.
CREATE VIEW followed_links AS
SELECT coalesce(raw_url, urls.url) AS url, page.url AS found_on, text, edges.kind, clickable,
    last.status, last.error, last.verdict, iif(first.hops, last.url, NULL) AS final_url
FROM fetched AS last CROSS JOIN fetched AS first ON first.final_id = last.id
CROSS JOIN edges ON target = first.id
JOIN urls ON urls.id = target JOIN fetched AS page ON page.id = source;

-- Start URLs, with the columns of followed_links.
CREATE VIEW followed_starts AS
SELECT first.url, NULL AS found_on, NULL AS text, last.status, last.error, last.verdict,
    iif(first.hops, last.url, NULL) AS final_url
FROM fetched AS first JOIN fetched AS last ON last.id = first.final_id
WHERE first.depth = 0 AND first.found_on IS NULL;

CREATE VIEW duplicates AS
SELECT url, part, text, count(*) OVER (PARTITION BY part, text) AS pages FROM (
    SELECT url, 'title' AS part, title AS text FROM indexable
    UNION ALL SELECT url, 'description', description FROM indexable
    UNION ALL SELECT url, 'h1', h1 FROM indexable
) WHERE text != '';

CREATE VIEW sitemap_records AS SELECT fetched.*, sitemap FROM sitemap_listings JOIN fetched USING (id);

CREATE VIEW captures AS
SELECT url, captures FROM page_analyses JOIN fetched ON id = source WHERE captures IS NOT NULL;

CREATE VIEW pages AS
SELECT url, status, error, error_detail, redirect_to, title, description, h1, language, canonical,
    noindex, has_content AND NOT noindex AND NOT is_canonicalized AS indexable,
    words, reading_ease, grade, size, elapsed_ms, depth,
    (SELECT click_count FROM click_depths WHERE id = fetched.id) AS click_depth,
    coalesce((SELECT inlinks FROM inlink_counts WHERE id = fetched.id), 0) AS inlinks, outlinks,
    found_on, EXISTS (SELECT 1 FROM sitemap_listings WHERE id = fetched.id) AS in_sitemap,
    (SELECT lastmod FROM sitemap_listings WHERE id = fetched.id) AS lastmod,
    rendered, load_ms, lcp_ms, cls, content_type, fetched_at,
    (SELECT fields FROM attached_fields WHERE id = fetched.id) AS fields,
    (SELECT results FROM page_analyses WHERE source = fetched.id) AS analysis
FROM fetched WHERE kind = 'page' AND NOT external;

CREATE VIEW resources AS
SELECT url, kind, status, error, error_detail, redirect_to, content_type, size, elapsed_ms, found_on,
    path, words, fetched_at, (SELECT results FROM page_analyses WHERE source = fetched.id) AS analysis
FROM fetched WHERE kind != 'page' AND NOT external;

CREATE VIEW links AS
SELECT page.url AS found_on, coalesce(raw_url, urls.url) AS url, fragment, edges.kind, text, rel,
    region, target IS NULL AS malformed, first.status,
    last.url AS final_url, last.status AS final_status, last.error, last.verdict
FROM edges JOIN fetched AS page ON page.id = source
LEFT JOIN urls ON urls.id = target
LEFT JOIN fetched AS first ON first.id = target
LEFT JOIN fetched AS last ON last.id = first.final_id;

CREATE VIEW skipped AS
SELECT url, reason, rule, found_on FROM skips JOIN urls USING (id);

CREATE VIEW headings AS
SELECT url, json_extract(value, '$[0]') AS level, json_extract(value, '$[1]') AS text
FROM page_analyses JOIN fetched ON fetched.id = source, json_each(results, '$.metadata.headings');

CREATE VIEW technologies AS
SELECT url, json_extract(value, '$.name') AS name, json_extract(value, '$.version') AS version,
    json_extract(value, '$.category') AS category
FROM page_analyses JOIN fetched ON fetched.id = source, json_each(results, '$.technologies');

CREATE VIEW properties AS
SELECT url, key AS name, value
FROM page_analyses JOIN fetched ON fetched.id = source, json_each(results, '$.properties');

CREATE VIEW patterns AS
SELECT url, key AS name, value AS uses
FROM page_analyses JOIN fetched ON fetched.id = source, json_each(results, '$.patterns');

CREATE VIEW items AS SELECT collection, found_on, fields FROM scraped;
