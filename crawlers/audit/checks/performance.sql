-- name: slow_pages
-- severity: warning
-- order: 120
-- requires: pages
-- title: Slow pages
-- rationale: The HTML took over a second to arrive during the crawl.
SELECT url, elapsed_ms FROM fetched WHERE has_content AND elapsed_ms > 1000 ORDER BY elapsed_ms DESC

-- name: large_pages
-- severity: warning
-- order: 130
-- requires: pages
-- title: Large pages
-- rationale: The HTML alone is over 1 MB, which is slow on a phone.
SELECT url, size FROM fetched WHERE has_content AND size > 1000000 ORDER BY size DESC
