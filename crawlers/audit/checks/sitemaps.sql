-- name: broken_in_sitemap
-- severity: error
-- order: 70
-- requires: sitemap
-- title: Broken pages in the sitemap
-- rationale: The sitemap lists a URL that returns an error.
SELECT sitemap_records.url, sitemap AS found_on, last.status, last.error
FROM sitemap_records JOIN fetched AS last ON last.id = sitemap_records.final_id WHERE last.verdict = 'broken'

-- name: noindex_in_sitemap
-- severity: warning
-- order: 40
-- requires: sitemap
-- title: Noindex pages in the sitemap
-- rationale: The sitemap submits the page for indexing, but the page is noindex.
SELECT url, sitemap AS found_on FROM sitemap_records WHERE noindex AND status = 200

-- name: orphans
-- severity: warning
-- order: 80
-- requires: pages every_link sitemap
-- subject: site
-- title: Orphan pages
-- rationale: The sitemap lists the page, and no page links to it, so visitors cannot find it.
SELECT url, sitemap AS found_on FROM sitemap_records
WHERE has_content AND (SELECT value FROM index_metadata WHERE name = 'has_all_links')
    AND id NOT IN (SELECT id FROM inlink_counts WHERE inlinks) AND id NOT IN (SELECT id FROM click_depths)
    AND NOT (depth = 0 AND url IN ('http://' || host || '/', 'https://' || host || '/'))

-- name: redirects_in_sitemap
-- severity: notice
-- order: 20
-- requires: sitemap
-- title: Redirects in the sitemap
-- rationale: A sitemap should list the final URL.
SELECT url, sitemap AS found_on, redirect_to FROM sitemap_records WHERE hops
