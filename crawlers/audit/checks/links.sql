-- name: malformed_links
-- severity: error
-- order: 40
-- requires: pages
-- title: Malformed links
-- rationale: The link's target is not a valid URL.
SELECT DISTINCT raw_url AS url, page.url AS found_on, text
FROM edges JOIN fetched AS page ON page.id = source WHERE target IS NULL

-- name: broken_anchors
-- severity: warning
-- order: 10
-- requires: pages
-- subject: target
-- title: Broken anchors
-- rationale: The page loads, but no element has the link's fragment as its id or name.
WITH missing AS MATERIALIZED (
    SELECT target, fragment, last.url
    FROM (SELECT DISTINCT target, fragment FROM edges INDEXED BY edges_fragments WHERE fragment IS NOT NULL)
    CROSS JOIN fetched AS first ON first.id = target JOIN fetched AS last ON last.id = first.final_id
    WHERE last.has_content AND lower(fragment) NOT IN ('', 'top') AND instr(fragment, ':~:') = 0
        AND NOT EXISTS (
            SELECT 1 FROM anchors
            WHERE source = last.id AND name IN (fragment, 'user-content-' || fragment)
        )
)
SELECT DISTINCT missing.url || '#' || fragment AS url, page.url AS found_on, text, fragment
FROM missing CROSS JOIN edges INDEXED BY edges_fragments USING (target, fragment)
JOIN fetched AS page ON page.id = source WHERE clickable AND edges.fragment IS NOT NULL

-- name: deep_pages
-- severity: notice
-- order: 90
-- requires: indexable_pages every_link
-- subject: site
-- title: Deep pages
-- rationale: They are more than four clicks from the start, where few visitors go.
SELECT url, click_count AS click_depth FROM indexable JOIN click_depths USING (id)
WHERE click_count > 4 AND (SELECT value FROM index_metadata WHERE name = 'has_all_links') ORDER BY click_count DESC
