-- Format 1.
--
-- A post's id is its second of creation, shifted left, plus a serial number. So every table and
-- index that is keyed by id is in time order, and a period is a range of ids.

CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    written INTEGER NOT NULL UNIQUE,  -- write order
    origin TEXT,                      -- the name of a repost's original
    erased INTEGER NOT NULL,
    body BLOB NOT NULL                -- the Entry, as MessagePack
);
CREATE INDEX entries_by_origin ON entries (origin) WHERE origin IS NOT NULL;
CREATE INDEX entries_with_text ON entries (id) WHERE NOT erased;

-- What counting reads of each post, kept apart from the wide rows so that it scans fast.
CREATE TABLE facts (
    id INTEGER PRIMARY KEY,
    profile INTEGER NOT NULL,
    author INTEGER NOT NULL,          -- a hash of the pseudonym; of the key where there is none
    microsecond INTEGER NOT NULL
);
CREATE INDEX facts_by_author ON facts (author);

-- A profile is one combination of the fields that have few values. Posts share them heavily.
CREATE TABLE profiles (
    id INTEGER PRIMARY KEY,
    facets TEXT NOT NULL UNIQUE
);
CREATE TABLE profile_facets (
    field TEXT NOT NULL,
    value TEXT NOT NULL,
    profile INTEGER NOT NULL,
    PRIMARY KEY (profile, field, value)
) WITHOUT ROWID;

-- The fields that have many values: hashtags, narratives, targets.
CREATE TABLE post_facets (
    field TEXT NOT NULL,
    id INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (field, id, value)
) WITHOUT ROWID;
CREATE INDEX post_facets_by_value ON post_facets (field, value, id);

CREATE TABLE rollups (
    hour INTEGER PRIMARY KEY,         -- hours since 1970
    counts BLOB NOT NULL              -- (profile, posts) pairs of little-endian 32-bit integers
);
-- Any change to a post moves its hour's revision on, so a reader knows what it must read again.
CREATE TABLE hours (
    hour INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL
);

-- The words arrive folded and split, the same as for every other store. A row is removed by giving
-- its words again, so a change to how they are folded needs a new format and a rebuilt index.
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', columnsize = 0, tokenize = 'ascii');

CREATE TABLE tombstones (
    name TEXT PRIMARY KEY,
    seen_at INTEGER                   -- NULL: kept for good
) WITHOUT ROWID;
CREATE INDEX tombstones_by_age ON tombstones (seen_at) WHERE seen_at IS NOT NULL;

CREATE TABLE coverage (
    listener TEXT NOT NULL,           -- source, platform, terms and liveness, as JSON
    start INTEGER NOT NULL,           -- microseconds since 1970, like every time below
    stop INTEGER NOT NULL,
    PRIMARY KEY (listener, stop)
) WITHOUT ROWID;

CREATE TABLE rejects (
    name TEXT PRIMARY KEY,
    seen_at INTEGER NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX rejects_by_age ON rejects (seen_at);

CREATE TABLE states (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    version TEXT NOT NULL,
    PRIMARY KEY (kind, key)
);

CREATE TABLE counters (
    name TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;
INSERT INTO counters VALUES ('written', 0), ('unscrubbed', 0);
