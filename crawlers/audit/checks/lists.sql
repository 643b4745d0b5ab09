-- name: pages
-- title: Pages
-- rationale: Every page, with its main properties.
SELECT url, status, error, title, indexable, words, inlinks, outlinks, click_depth, size, elapsed_ms,
    description, h1, language, canonical, redirect_to, in_sitemap, reading_ease, found_on
FROM pages

-- name: errors
-- title: Errors
-- rationale: Every URL of the site that failed.
SELECT url, kind, status, error, error_detail, found_on FROM fetched
WHERE NOT external AND (error IS NOT NULL OR status >= 400)

-- name: downloads
-- title: Downloads
-- rationale: Linked files, with the properties of those that were saved.
SELECT url, content_type, size, words, path, coalesce(
    json_extract(analysis, '$.pdf'), json_extract(analysis, '$.docx'),
    json_extract(analysis, '$.image'), json_extract(analysis, '$.audio')
) AS properties, found_on
FROM resources WHERE kind = 'file' OR path IS NOT NULL

-- name: unchecked_links
-- title: Links that were not checked
-- rationale: They may work. The response was inconclusive, the URL was skipped as a duplicate or a trap, or it is on another site and external=check was not set.
SELECT url, found_on, text, coalesce(error, 'status ' || status) AS reason FROM followed_links
WHERE verdict = 'unchecked' AND clickable
UNION
SELECT url, found_on, text, coalesce(error, 'status ' || status) FROM followed_starts
WHERE verdict = 'unchecked'
UNION
SELECT coalesce(raw_url, urls.url), page.url, text, reason
FROM skips CROSS JOIN urls USING (id) CROSS JOIN edges ON target = skips.id
JOIN fetched AS page ON page.id = source
WHERE clickable AND urls.url GLOB 'http*' AND (
    reason IN ('off_site', 'robots_unreachable', 'host_unavailable', 'private_address', 'duplicate', 'trap')
    OR reason = 'robots' AND NOT instr(urls.url, '://' || page.host || '/')
)

-- name: skipped
-- title: Skipped URLs
-- rationale: Found and not fetched, with the reason.
SELECT * FROM skipped

-- name: technologies
-- title: Technologies
-- rationale: The software that the site uses, and one example page for each.
SELECT name, version, category, count(*) AS pages, min(url) AS url FROM technologies
GROUP BY name, version ORDER BY pages DESC, name

-- name: hosts
-- title: Links between hosts
-- rationale: How often each host links to each other one, and one page that does.
SELECT page.host AS from_host, host_links.host AS to_host, sum(links) AS links, min(url) AS url
FROM host_links JOIN fetched AS page ON id = source WHERE page.host != host_links.host
GROUP BY 1, 2 ORDER BY 3 DESC

-- name: patterns
-- title: Design patterns
-- rationale: How often each of your patterns is used, and one page that uses it.
SELECT name, sum(uses) AS uses, sum(uses > 0) AS pages, min(iif(uses, url, NULL)) AS url
FROM patterns GROUP BY name ORDER BY uses DESC

-- name: properties
-- title: Page properties
-- rationale: The values of your properties.
SELECT * FROM properties

-- name: click_depth
-- title: Click depth
-- rationale: The fewest clicks from a start URL to each page. Redirects cost none.
SELECT url, click_depth FROM pages WHERE status = 200 ORDER BY click_depth IS NULL, click_depth

-- name: inlinks
-- title: Inlinks
-- rationale: How many other pages link to each page, directly or through a redirect.
SELECT url, inlinks FROM pages WHERE status = 200 ORDER BY inlinks DESC

-- name: analysis_errors
-- title: Analysis errors
-- rationale: Pages and files on which an analyser, or indexing, failed.
SELECT url, stage AS analyser, error FROM page_failures
