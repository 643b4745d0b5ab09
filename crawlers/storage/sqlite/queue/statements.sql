-- name: start_clock
INSERT INTO queue_clock VALUES (1, 0, :now)
ON CONFLICT DO UPDATE SET tick = :now WHERE NOT EXISTS (SELECT 1 FROM queue_workers)

-- name: advance_clock
-- A gap of more than 5 seconds means that the machine was suspended, and is not counted.
UPDATE queue_clock SET elapsed = elapsed + max(0, min(:now - tick, 5)), tick = :now

-- name: release_leases
UPDATE queue SET state = 0, worker = NULL
WHERE state = 2 AND worker = :worker AND key NOT IN (SELECT value FROM json_each(:retained_keys))

-- name: increment_crash_count
UPDATE queue SET entry = json_set(entry, '$.crash_count', ifnull(json_extract(entry, '$.crash_count'), 0) + 1)
WHERE state = 2 AND worker = :worker

-- name: acknowledge
INSERT INTO queue (key, state, page) VALUES {rows}
ON CONFLICT DO UPDATE SET
    state = excluded.state, page = iif(state > 2, excluded.page, page), unpaid = 0,
    rank = NULL, host = NULL, worker = NULL, entry = NULL

-- name: reschedule
UPDATE queue SET state = 1, worker = NULL, due = column3, entry = column4
FROM (VALUES {rows})
WHERE key = column1 AND state = 2 AND worker = column2

-- name: enqueue
INSERT INTO queue (key, page, rank, host, entry, unpaid) VALUES {rows}
ON CONFLICT DO UPDATE SET rank = excluded.rank, host = excluded.host, entry = excluded.entry
WHERE unpaid AND excluded.page AND excluded.rank < rank

-- name: suppress
INSERT INTO queue (key, state, page) VALUES {rows}
ON CONFLICT DO UPDATE SET state = excluded.state, unpaid = 0, rank = NULL, host = NULL, entry = NULL
WHERE unpaid

-- name: requeue
INSERT INTO queue (key, page, rank, host, entry) VALUES {rows}
ON CONFLICT DO UPDATE SET
    state = 0, page = excluded.page, rank = excluded.rank, host = excluded.host, entry = excluded.entry
WHERE state > 2

-- name: restore
INSERT INTO queue (key, page, rank, host, entry, unpaid) VALUES {rows}
ON CONFLICT DO UPDATE SET
    state = 0, page = excluded.page, unpaid = excluded.unpaid,
    rank = excluded.rank, host = excluded.host, entry = excluded.entry
WHERE state = 5

-- name: has_shared_state
SELECT 1 FROM queue_notes WHERE key = ?

-- name: set_shared_state
INSERT OR REPLACE INTO queue_notes (key, value) VALUES {rows}

-- name: pause_hosts
INSERT INTO queue_pauses (host, until) VALUES {rows}
ON CONFLICT DO UPDATE SET until = max(until, excluded.until)

-- name: select_host_available_at
SELECT max(until) FROM (
    SELECT until FROM queue_turns WHERE host = :host
    UNION ALL SELECT until FROM queue_pauses WHERE host = :host AND until > :now
)

-- name: requeue_due
UPDATE queue SET state = 0 WHERE state = 1 AND due <= :now

-- name: requeue_deferred
UPDATE queue SET state = 0
WHERE state = 1 AND (SELECT min(due) FROM queue WHERE state = 1) >= :deferred

-- name: select_candidates
-- The first :per_host waiting entries of each of the next :host_count hosts. The result is one
-- JSON value, because sqlite3 reacquires the GIL after each row.
WITH RECURSIVE hosts (name) AS (
    SELECT min(host) FROM queue WHERE state = 0 AND host > :last_host
    UNION ALL
    SELECT (SELECT min(host) FROM queue WHERE state = 0 AND host > name)
    FROM hosts WHERE name IS NOT NULL
    LIMIT :host_count
), capacities AS MATERIALIZED (SELECT key AS name, value FROM json_each(:capacities))
SELECT json_group_array(json_array(name, json(CASE WHEN value = 0 THEN '[]' ELSE (
    SELECT json_group_array(json_array(unpaid, rank, id, page)) FROM (
        SELECT unpaid, rank, id, page FROM queue
        WHERE state = 0 AND host = name ORDER BY unpaid, rank, id LIMIT :per_host
    )
) END)))
FROM hosts LEFT JOIN capacities USING (name) WHERE name IS NOT NULL

-- name: lease
UPDATE queue SET state = 2, unpaid = 0, worker = :worker
WHERE id IN (SELECT value FROM json_each(:ids))

-- name: select_entries
SELECT '[' || group_concat(entry) || ']'
FROM (SELECT entry FROM json_each(:ids) AS ids CROSS JOIN queue ON queue.id = ids.value)

-- name: select_snapshot
SELECT json_object(
    'counts', json((SELECT json_group_array(json_array(state, page, unpaid, count)) FROM queue_counts)),
    'elapsed', (SELECT total(elapsed) FROM queue_clock),
    'min_rank', (SELECT min(rank) FROM queue WHERE state < 3 AND page),
    'shared_state', json((SELECT json_group_object(key, value) FROM queue_notes WHERE version > :version)),
    'pauses', json((SELECT json_group_object(host, until - :now) FROM queue_pauses WHERE until > :now)),
    'version', (SELECT max(version) FROM queue_notes),
    'workers', json((SELECT json_group_array(worker) FROM queue_workers))
)

-- name: select_unfinished
SELECT id, entry, state FROM queue WHERE state < 3 AND id > :after ORDER BY id
