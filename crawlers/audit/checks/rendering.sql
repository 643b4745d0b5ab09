-- name: js_errors
-- severity: error
-- order: 60
-- requires: rendering
-- title: JavaScript errors
-- rationale: A script threw an exception, so part of the page may be missing or unresponsive.
SELECT url, json_extract(value, '$.message') AS message, json_extract(value, '$.source') AS source,
    json_extract(value, '$.line') AS line
FROM captures, json_each(captures, '$.js_errors')
