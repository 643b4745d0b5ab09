-- name: missing_titles
-- severity: error
-- order: 80
-- requires: pages
-- title: Missing titles
-- rationale: Search results, tabs and screen readers have no name for the page.
SELECT url FROM fetched WHERE has_content AND coalesce(title, '') = ''

-- name: duplicate_titles
-- severity: warning
-- order: 60
-- requires: indexable_pages
-- subject: group
-- title: Duplicate titles
-- rationale: Visitors and search engines cannot tell these pages apart.
SELECT url, text AS title, pages FROM duplicates WHERE part = 'title' AND pages > 1
ORDER BY pages DESC, text, url

-- name: near_duplicates
-- severity: warning
-- order: 70
-- requires: indexable_pages
-- subject: pair
-- title: Near-duplicate pages
-- rationale: Their main text is nearly the same, so they compete in search. Merge them, or set a canonical URL.
SELECT page.url, other.url AS similar_to, similarity
FROM similar_pages JOIN fetched AS page USING (id) JOIN fetched AS other ON other.id = similar_pages.other_id
ORDER BY min(similar_pages.id, similar_pages.other_id), page.url

-- name: missing_descriptions
-- severity: notice
-- order: 30
-- requires: indexable_pages
-- title: Missing descriptions
-- rationale: Search engines generate the result's snippet themselves.
SELECT url FROM indexable WHERE description IS NULL

-- name: duplicate_descriptions
-- severity: notice
-- order: 40
-- requires: indexable_pages
-- subject: group
-- title: Duplicate descriptions
-- rationale: The snippet in search results does not distinguish the page.
SELECT url, text AS description, pages FROM duplicates WHERE part = 'description' AND pages > 1
ORDER BY pages DESC, text, url

-- name: missing_headings
-- severity: notice
-- order: 50
-- requires: indexable_pages
-- title: Missing main headings
-- rationale: Readers and screen readers use the h1 to learn what a page is about.
SELECT url FROM indexable WHERE h1 IS NULL

-- name: duplicate_headings
-- severity: notice
-- order: 60
-- requires: indexable_pages
-- subject: group
-- title: Duplicate main headings
-- rationale: Several pages have the same h1.
SELECT url, text AS h1, pages FROM duplicates WHERE part = 'h1' AND pages > 1
ORDER BY pages DESC, text, url

-- name: multiple_headings
-- severity: notice
-- order: 70
-- requires: indexable_pages
-- title: Several main headings
-- rationale: With more than one h1, the page's outline has no single root.
SELECT url, h1_count AS headings FROM indexable WHERE h1_count > 1

-- name: thin_pages
-- severity: notice
-- order: 80
-- requires: indexable_pages
-- title: Thin pages
-- rationale: With under 100 words of main text, a page seldom ranks.
SELECT url, words FROM indexable WHERE words < 100 ORDER BY words
