-- state: 0 waiting, 1 delayed, 2 leased, 3 done, 4 failed, 5 skipped.
-- page is 1 for a page, and unpaid is 1 for a page that is unbudgeted.
-- A finished row keeps only key, state and page, so the table is also the set of seen URLs.
CREATE TABLE IF NOT EXISTS queue (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    state INTEGER NOT NULL DEFAULT 0,
    page INTEGER NOT NULL,
    unpaid INTEGER NOT NULL DEFAULT 0,
    rank INTEGER,
    host TEXT,
    due REAL,
    worker TEXT,
    entry TEXT
);
CREATE INDEX IF NOT EXISTS queue_waiting ON queue (host, unpaid, rank) WHERE state = 0;
CREATE INDEX IF NOT EXISTS queue_delayed ON queue (due) WHERE state = 1;
CREATE INDEX IF NOT EXISTS queue_leased ON queue (worker) WHERE state = 2;
CREATE INDEX IF NOT EXISTS queue_levels ON queue (rank) WHERE state < 3 AND page;

CREATE TABLE IF NOT EXISTS queue_counts (
    state INTEGER,
    page INTEGER,
    unpaid INTEGER,
    count INTEGER NOT NULL,
    PRIMARY KEY (state, page, unpaid)
) WITHOUT ROWID;

CREATE TRIGGER IF NOT EXISTS queue_added AFTER INSERT ON queue BEGIN
    INSERT INTO queue_counts VALUES (new.state, new.page, new.unpaid, 1)
    ON CONFLICT DO UPDATE SET count = count + 1;
END;

CREATE TRIGGER IF NOT EXISTS queue_moved AFTER UPDATE ON queue BEGIN
    UPDATE queue_counts SET count = count - 1
    WHERE (state, page, unpaid) = (old.state, old.page, old.unpaid);
    INSERT INTO queue_counts VALUES (new.state, new.page, new.unpaid, 1)
    ON CONFLICT DO UPDATE SET count = count + 1;
END;

-- The shared state. Replacing a row gives it a new version.
CREATE TABLE IF NOT EXISTS queue_notes (
    version INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    value TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS queue_workers (worker TEXT PRIMARY KEY) WITHOUT ROWID;

-- The reservations of acquire_host_slot.
CREATE TABLE IF NOT EXISTS queue_turns (host TEXT PRIMARY KEY, until REAL NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS queue_pauses (host TEXT PRIMARY KEY, until REAL NOT NULL) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS queue_clock (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    elapsed REAL NOT NULL,
    tick REAL NOT NULL
);
