-- name: broken_links
-- severity: error
-- order: 10
-- requires: records
-- subject: target
-- title: Broken links
-- rationale: A visitor who follows one gets an error. Fix the link, or redirect its target.
SELECT DISTINCT url, found_on, text, status, error, final_url FROM followed_links
WHERE verdict = 'broken' AND clickable
UNION ALL
SELECT url, found_on, text, status, error, final_url FROM followed_starts WHERE verdict = 'broken'

-- name: broken_resources
-- severity: error
-- order: 20
-- requires: pages resources
-- subject: target
-- title: Broken images, scripts and styles
-- rationale: The page is incomplete, or does not work.
SELECT url, found_on, kind, status, error FROM followed_links
WHERE verdict = 'broken' AND kind != 'page'
UNION
SELECT json_extract(value, '$.url'), url, 'request', json_extract(value, '$.status'), NULL
FROM captures, json_each(captures, '$.failed_requests')
WHERE (json_extract(value, '$.status') IN (404, 410) OR json_extract(value, '$.status') >= 500)
    AND json_extract(value, '$.url') != url
    AND json_extract(value, '$.url') NOT IN (SELECT url FROM fetched WHERE verdict = 'broken')

-- name: redirect_loops
-- severity: error
-- order: 30
-- requires: records
-- subject: redirect
-- title: Redirect loops
-- rationale: The redirects never end at a page.
SELECT url, found_on, error_detail AS chain FROM fetched
WHERE error IN ('redirect_loop', 'too_many_redirects')

-- name: redirect_chains
-- severity: warning
-- order: 50
-- requires: records
-- subject: redirect
-- title: Redirect chains
-- rationale: Each hop adds a round trip. Redirect directly to the final URL.
SELECT first.url, first.found_on, first.hops, urls.url AS final_url, first.chain
FROM fetched AS first JOIN urls ON urls.id = first.final_id
WHERE first.hops > 1 AND NOT first.external
    AND first.final_id NOT IN (SELECT id FROM fetched WHERE error IN ('redirect_loop', 'too_many_redirects'))
    AND (
        first.url NOT IN (SELECT redirect_to FROM fetched WHERE redirect_to IS NOT NULL)
        OR EXISTS (SELECT 1 FROM edges WHERE target = first.id)
    )

-- name: links_to_redirects
-- severity: notice
-- order: 10
-- requires: pages
-- subject: target
-- title: Links to redirects
-- rationale: They work, but cost a round trip. Link to the final URL.
SELECT DISTINCT coalesce(raw_url, urls.url) AS url, page.url AS found_on, text, first.status,
    (SELECT url FROM urls WHERE id = first.final_id) AS final_url
FROM fetched AS first CROSS JOIN edges ON target = first.id
JOIN urls ON urls.id = target JOIN fetched AS page ON page.id = source
WHERE first.hops AND NOT first.external AND clickable
    AND coalesce(raw_url, urls.url) != first.redirect_to
    AND first.final_id NOT IN (SELECT id FROM fetched WHERE verdict = 'broken')
