-- What a search reads, kept narrow. `words` is the name, title and description in lower case.
CREATE TABLE listings (
    id TEXT COLLATE "C" PRIMARY KEY,
    name TEXT COLLATE "C" NOT NULL,
    status TEXT COLLATE "C" NOT NULL,
    official BIGINT NOT NULL,
    words TEXT COLLATE "C" NOT NULL
);

CREATE TABLE entries (
    id TEXT COLLATE "C" PRIMARY KEY,
    registry TEXT COLLATE "C" NOT NULL,
    synced_at BIGINT NOT NULL,
    entry TEXT COLLATE "C" NOT NULL
);

-- A sync never writes here. Null is a field that was not set.
CREATE TABLE curation (
    id TEXT COLLATE "C" PRIMARY KEY,
    hidden BIGINT,
    featured BIGINT,
    official BIGINT,
    logo TEXT COLLATE "C"
);

-- When the latest sync that reached its end began.
CREATE TABLE syncs (
    registry TEXT COLLATE "C" PRIMARY KEY,
    started_at BIGINT NOT NULL
);
