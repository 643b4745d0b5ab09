-- name: canonical_faults
-- severity: warning
-- order: 20
-- requires: pages
-- title: Canonical faults
-- rationale: Search engines ignore a canonical URL that they cannot trust, and choose one themselves.
SELECT * FROM (
    SELECT page.url, page.canonical, CASE
        WHEN page.canonical_count > 1 THEN 'the page names several'
        WHEN page.canonical NOT GLOB 'http*://*' THEN 'it is not an http URL'
        WHEN other.id = page.id THEN NULL
        WHEN other.verdict = 'broken' THEN 'it is broken'
        WHEN other.redirect_to IS NOT NULL THEN 'it redirects'
        WHEN other.noindex THEN 'it is noindex'
        WHEN other.canonical_id != other.id THEN 'it names another canonical'
    END AS fault
    FROM fetched AS page LEFT JOIN fetched AS other ON other.id = page.canonical_id
    WHERE page.has_content AND page.canonical_count
) WHERE fault IS NOT NULL

-- name: hreflang_faults
-- severity: warning
-- order: 30
-- requires: indexable_pages
-- title: Hreflang faults
-- rationale: Search engines ignore the set, and may show visitors the wrong language.
SELECT * FROM (
    SELECT page.url, entry.language, entry.url AS alternate, CASE
        WHEN NOT valid THEN 'the language code is not valid'
        WHEN other.verdict = 'broken' THEN 'it is broken'
        WHEN other.redirect_to IS NOT NULL THEN 'it redirects'
        WHEN other.noindex THEN 'it is noindex'
        WHEN other.has_content AND NOT EXISTS (
            SELECT 1 FROM alternates WHERE source = other.id AND target = page.id
        ) THEN 'it does not link back'
        WHEN EXISTS (
            SELECT 1 FROM alternates
            WHERE source = page.id AND lower(language) = lower(entry.language) AND target != entry.target
        ) THEN 'the language has several URLs'
    END AS fault
    FROM alternates AS entry JOIN indexable AS page ON page.id = entry.source
    LEFT JOIN fetched AS other ON other.id = entry.target
) WHERE fault IS NOT NULL
UNION ALL
SELECT url, NULL, NULL, 'the page does not list itself' FROM indexable
WHERE id IN (SELECT source FROM alternates GROUP BY source HAVING NOT max(target = source))
