-- name: mixed_content
-- severity: error
-- order: 50
-- requires: pages https
-- title: Mixed content
-- rationale: An https page loads a resource over http, which browsers block or warn about.
SELECT insecure_resources.url, page.url AS found_on, insecure_resources.kind
FROM insecure_resources JOIN fetched AS page ON id = source
