-- name: select_record_versions
SELECT key, record_version FROM urls JOIN fetched USING (id) WHERE key IN (SELECT value FROM json_each(?))

-- name: create_target_index
CREATE INDEX IF NOT EXISTS edges_target ON edges (target, clickable)

-- name: create_fragment_index
CREATE INDEX IF NOT EXISTS edges_fragments ON edges (target, fragment) WHERE fragment IS NOT NULL

-- name: select_redirects
SELECT id, url, redirect_to, error FROM fetched WHERE redirect_to IS NOT NULL

-- name: mark_canonicalized
-- A staging page whose canonical is the same path on the production host stays indexable.
UPDATE fetched SET is_canonicalized = canonical_id != id AND canonical GLOB 'http*://*' AND (
    canonical_id IN (SELECT id FROM fetched WHERE has_content)
    OR substr(canonical, 8 + instr(substr(canonical, 9), '/')) != substr(url, 8 + instr(substr(url, 9), '/'))
)
WHERE canonical_id IS NOT NULL

-- name: count_inlinks
INSERT INTO inlink_counts
SELECT target, count(DISTINCT source) FROM edges INDEXED BY edges_target
WHERE target IS NOT NULL AND clickable AND source != target GROUP BY target

-- name: count_inlinks_through_redirects
INSERT OR REPLACE INTO inlink_counts
SELECT hop.final_id, count(DISTINCT source)
FROM fetched AS hop CROSS JOIN edges ON target = hop.id AND clickable = 1
WHERE hop.final_id IN (SELECT final_id FROM fetched WHERE hops) AND source != hop.final_id
GROUP BY hop.final_id

-- name: insert_start_depths
INSERT INTO click_depths SELECT id, 0 FROM fetched WHERE depth = 0 AND found_on IS NULL AND kind = 'page'

-- name: insert_redirect_depths
INSERT OR IGNORE INTO click_depths
SELECT final_id, :click_count FROM click_depths CROSS JOIN fetched USING (id) WHERE click_count = :click_count AND hops

-- name: insert_link_depths
INSERT OR IGNORE INTO click_depths
SELECT DISTINCT target, :click_count + 1 FROM click_depths CROSS JOIN edges ON source = id
WHERE click_count = :click_count AND clickable AND target IS NOT NULL

-- name: select_text_signatures
SELECT id, minhash FROM text_signatures JOIN indexable ON id = source ORDER BY depth, length(url), url

-- name: delete_fetched_skips
DELETE FROM skips WHERE id IN (SELECT id FROM fetched)

-- name: insert_uncovered_pages
-- Every skip reason counts, except those that cannot apply to a distinct page of the site.
WITH hosts AS MATERIALIZED (SELECT DISTINCT host FROM fetched WHERE NOT external)
INSERT INTO uncovered_pages
SELECT id, coalesce(error, iif(status = 200, 'not read', 'status ' || status), 'not read')
FROM fetched WHERE has_unknown_links
UNION ALL
SELECT id, reason FROM skips JOIN urls USING (id)
WHERE reason NOT IN ('malformed', 'not_http', 'resource', 'off_site', 'same_page')
    AND (
        found_on IS NULL
        OR substr(url, instr(url, '://') + 3, instr(substr(url, instr(url, '://') + 3), '/') - 1) IN hosts
    )
    AND (
        EXISTS (SELECT 1 FROM edges WHERE target = skips.id AND kind = 'page')
        OR NOT EXISTS (SELECT 1 FROM edges WHERE target = skips.id)
    )

-- name: may_have_unknown_links
-- The samples of a skipped pattern led nowhere new, so its other URLs are taken to have no link of
-- their own. That does not hold on a site where only non-indexable pages link to some indexable one.
SELECT EXISTS (SELECT 1 FROM uncovered_pages WHERE reason NOT IN ('duplicate', 'trap'))
    OR EXISTS (SELECT 1 FROM uncovered_pages) AND EXISTS (
        SELECT 1 FROM indexable JOIN inlink_counts USING (id)
        WHERE inlinks AND depth > 0 AND NOT EXISTS (
            SELECT 1 FROM edges JOIN fetched AS page ON page.id = source
            WHERE target = indexable.id AND source != target AND clickable
                AND NOT page.noindex AND NOT ifnull(page.is_canonicalized, 0)
        ) AND indexable.id NOT IN (SELECT final_id FROM fetched WHERE hops AND final_id IS NOT NULL)
    )

-- name: select_reserved_names
SELECT lower(name) FROM sqlite_master WHERE instr(sql, ' AS _found_on') = 0
