-- name: images_without_alt
-- severity: warning
-- order: 90
-- requires: pages
-- title: Images without alt text
-- rationale: A screen reader cannot describe the image. Give a decorative image an empty alt.
SELECT value AS url, url AS found_on
FROM page_analyses JOIN fetched ON fetched.id = source, json_each(results, '$.markup.images_without_alt')

-- name: accessibility
-- severity: warning
-- order: 100
-- requires: accessibility rendering
-- title: Accessibility violations
-- rationale: axe-core found a violation that prevents some people from using the page.
SELECT url, json_extract(value, '$.rule') AS rule, json_extract(value, '$.impact') AS impact,
    json_extract(value, '$.help') AS help, json_extract(value, '$.elements') AS elements
FROM captures, json_each(captures, '$.accessibility')

-- name: bad_structured_data
-- severity: warning
-- order: 110
-- requires: pages
-- title: Structured data that is not JSON
-- rationale: Search engines skip the block, and the page loses its rich result.
SELECT url, json_extract(results, '$.metadata.bad_json_ld') AS blocks
FROM page_analyses JOIN fetched ON id = source WHERE blocks
