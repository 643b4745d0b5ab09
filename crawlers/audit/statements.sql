-- name: select_totals
SELECT
    (SELECT count(*) FROM pages) AS pages,
    (SELECT count(*) FROM indexable) AS indexable,
    (SELECT count(*) FROM fetched WHERE NOT external AND (error IS NOT NULL OR status >= 400)) AS failed,
    (SELECT count(*) FROM resources) AS resources,
    (SELECT count(*) FROM skips) AS skipped,
    (SELECT CAST(total(links) AS INTEGER) FROM host_links) AS links,
    (
        SELECT elapsed_ms FROM fetched WHERE has_content ORDER BY elapsed_ms
        LIMIT 1 OFFSET (SELECT count(*) / 2 FROM fetched WHERE has_content)
    ) AS median_ms

-- name: count_by_status
SELECT coalesce(error, status), count(*) FROM pages GROUP BY 1 ORDER BY 1

-- name: count_by_click_depth
SELECT CASE WHEN click_depth IS NULL THEN 'no path' WHEN click_depth > 7 THEN '8 or more' ELSE click_depth END,
    count(*)
FROM pages WHERE status = 200 GROUP BY 1 ORDER BY 1

-- name: count_by_response_time
WITH buckets (low, high, label) AS (VALUES
    (0, 100, 'under 0.1 s'), (100, 300, '0.1 to 0.3 s'), (300, 1000, '0.3 to 1 s'),
    (1000, 3000, '1 to 3 s'), (3000, 1e12, 'over 3 s')
)
SELECT label, (SELECT count(*) FROM pages WHERE elapsed_ms >= low AND elapsed_ms < high) FROM buckets

-- name: select_urls
SELECT id, coalesce(fetched.url, urls.url), coalesce(error, status, reason)
FROM urls LEFT JOIN fetched USING (id) LEFT JOIN skips USING (id) ORDER BY id

-- name: select_outlinks
SELECT source, group_concat(target) FROM edges WHERE clickable AND target != source GROUP BY source

-- name: select_outcomes
SELECT url, coalesce(error, nullif(status, 200)) FROM pages

-- name: select_screenshots
SELECT url, key, value FROM captures, json_each(captures, '$.screenshots')

-- name: select_sitemap_entries
SELECT iif(canonical_id = id, canonical, url), modified FROM indexable
WHERE method = 'GET' AND NOT instr(url, '#')
    AND (canonical IS NULL OR canonical_id = id OR canonical NOT GLOB 'http*://*')

-- name: select_page_summaries
SELECT key, fetched.url, found_on, error, status, redirect_to, title, canonical, noindex, text_hash,
    has_unknown_links, fetched.url IN (SELECT url FROM page_failures), id
FROM fetched JOIN urls USING (id) WHERE kind = 'page' AND NOT external AND method = 'GET'

-- name: select_url_states
SELECT key, CASE
    WHEN last.verdict IS NULL OR last.verdict = 'unchecked' THEN 'unknown'
    WHEN last.status IS NULL OR last.status >= 500 THEN 'failing'
    ELSE 'known'
END
FROM urls LEFT JOIN fetched AS first USING (id) LEFT JOIN fetched AS last ON last.id = first.final_id

-- name: select_link_targets
SELECT key FROM urls WHERE id IN (
    SELECT target FROM edges WHERE source = :id AND kind = 'page'
    UNION SELECT final_id FROM fetched WHERE id = :id
)

-- name: select_sitemap_listings
SELECT key, sitemap FROM sitemap_listings JOIN urls USING (id)

-- name: select_coverage
SELECT
    EXISTS (SELECT 1 FROM fetched) AS records,
    EXISTS (SELECT 1 FROM fetched WHERE has_content) AS pages,
    EXISTS (SELECT 1 FROM indexable) AS indexable_pages,
    EXISTS (SELECT 1 FROM sitemap_records) AS sitemap,
    EXISTS (SELECT 1 FROM fetched WHERE has_content AND url GLOB 'https:*') AS https,
    EXISTS (SELECT 1 FROM fetched WHERE rendered) AS rendering,
    (SELECT value FROM index_metadata WHERE name = 'has_all_links') AS every_link,
    :resources OR NOT EXISTS (SELECT 1 FROM fetched WHERE has_content AND NOT rendered) AS resources,
    :accessibility AS accessibility

-- name: count_uncovered_by_reason
SELECT reason, count(*), min(url) FROM uncovered_pages JOIN urls USING (id) GROUP BY reason ORDER BY 2 DESC, 1

-- name: has_limit_or_outage_skips
SELECT EXISTS (
    SELECT 1 FROM skips WHERE reason IN (
        'depth', 'page_limit', 'time_limit', 'cleared', 'host_unavailable', 'robots_unreachable'
    )
)
