-- What a search reads, kept narrow. `words` is the name, title and description in lower case.
CREATE TABLE listings (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    status TEXT NOT NULL,
    official BIGINT NOT NULL,
    words TEXT NOT NULL
);

CREATE TABLE entries (
    id TEXT PRIMARY KEY,
    registry TEXT NOT NULL,
    synced_at BIGINT NOT NULL,
    entry TEXT NOT NULL
);

-- A sync never writes here. Null is a field that was not set.
CREATE TABLE curation (
    id TEXT PRIMARY KEY,
    hidden BIGINT,
    featured BIGINT,
    official BIGINT,
    logo TEXT
);

-- When the latest sync that reached its end began.
CREATE TABLE syncs (
    registry TEXT PRIMARY KEY,
    started_at BIGINT NOT NULL
);
