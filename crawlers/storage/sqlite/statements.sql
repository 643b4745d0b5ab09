-- name: upsert_contents
INSERT OR REPLACE INTO contents (id, headers, links, body, served_body)
SELECT (SELECT id FROM records WHERE key = column1), column2, column3, column4, column5
FROM (VALUES {rows})

-- name: select_records
SELECT records.*, headers, iif(:links, links, NULL) AS links, iif(:body, body, NULL) AS body,
    iif(:body, served_body, NULL) AS served_body
FROM records CROSS JOIN contents USING (id)

-- name: filter_by_keys
WHERE key IN (SELECT value FROM json_each(:keys))

-- name: filter_by_query
WHERE id > :after
    AND (:pages IS NULL OR (kind = 'page') = :pages)
    AND (NOT :failed OR error IS NOT NULL OR status >= 400)
    AND (:depth IS NULL OR depth = :depth)
    AND (:fetched_since IS NULL OR fetched_at >= :fetched_since)
    AND (:script_groups IS NULL OR script_group IN (SELECT value FROM json_each(:script_groups)))
    AND (:glob IS NULL OR url LIKE :like AND url GLOB :glob
        OR title LIKE :like AND title GLOB :glob)
ORDER BY id

-- name: count_outcomes
SELECT kind, status, error, count(*), link_status, rendered, total(elapsed_ms) FROM records
GROUP BY kind, status, error, link_status, rendered

-- name: count_skips
SELECT reason, count(*) FROM skips
WHERE NOT EXISTS (SELECT 1 FROM records WHERE records.key = skips.key)
GROUP BY reason

-- name: count_render_reasons
SELECT render_reason, count(*) FROM records WHERE render_reason IS NOT NULL GROUP BY render_reason

-- name: delete_items
DELETE FROM scraped WHERE page IN (SELECT value FROM json_each(?))

-- name: count_items
SELECT collection, count(*) FROM scraped GROUP BY collection
