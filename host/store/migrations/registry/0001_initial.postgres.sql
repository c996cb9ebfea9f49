-- Times are milliseconds since the Unix epoch. An `audience` is an org, or '' for every org.

-- Caches are keyed by these counters. `listing` moves only when the list of tools may differ.
CREATE TABLE revisions (
    audience TEXT COLLATE "C" PRIMARY KEY,
    revision BIGINT NOT NULL,
    listing BIGINT NOT NULL
);

CREATE TABLE api_keys (
    hash TEXT COLLATE "C" PRIMARY KEY,
    id TEXT COLLATE "C" NOT NULL UNIQUE,
    org TEXT COLLATE "C" NOT NULL,
    user_name TEXT COLLATE "C" NOT NULL,
    role TEXT COLLATE "C" NOT NULL,
    project TEXT COLLATE "C",
    expires_at BIGINT,
    created_at BIGINT NOT NULL
);
CREATE INDEX api_keys_by_org ON api_keys (org, created_at);

-- Uploaded code, by its SHA-256. Built-in providers too, when hosts of two versions may share the store.
CREATE TABLE blobs (
    digest TEXT COLLATE "C" PRIMARY KEY,
    content BYTEA NOT NULL
);

CREATE TABLE sources (
    name TEXT COLLATE "C" PRIMARY KEY,
    rank BIGINT NOT NULL,
    component TEXT COLLATE "C" NOT NULL,
    built_in BIGINT NOT NULL
);

CREATE TABLE installs (
    id TEXT COLLATE "C" PRIMARY KEY,
    org TEXT COLLATE "C" NOT NULL,
    source TEXT COLLATE "C" NOT NULL REFERENCES sources (name),
    name TEXT COLLATE "C" NOT NULL,
    audience TEXT COLLATE "C" NOT NULL,
    version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    needs TEXT COLLATE "C" NOT NULL,
    status TEXT COLLATE "C" NOT NULL,
    reason TEXT COLLATE "C",
    failures BIGINT NOT NULL,
    tool_count BIGINT NOT NULL,
    listed_at BIGINT,
    listing_digest TEXT COLLATE "C",
    -- Null when the listing cannot change by itself.
    refresh_at BIGINT,
    withheld TEXT COLLATE "C" NOT NULL,
    UNIQUE (org, source, name)
);
CREATE INDEX installs_by_audience ON installs (audience);
CREATE INDEX installs_by_source ON installs (source);
CREATE INDEX installs_by_refresh ON installs (refresh_at);

CREATE TABLE install_versions (
    install TEXT COLLATE "C" NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    code TEXT COLLATE "C",
    settings TEXT COLLATE "C" NOT NULL,
    -- What the author submitted, as JSON, when `code` was built from text.
    authored TEXT COLLATE "C",
    config TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (install, version)
);
CREATE INDEX install_versions_by_code ON install_versions (code);

CREATE TABLE tools (
    install TEXT COLLATE "C" NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    name TEXT COLLATE "C" NOT NULL,
    audience TEXT COLLATE "C" NOT NULL,
    dispatchable BIGINT NOT NULL,
    fingerprint TEXT COLLATE "C" NOT NULL,
    original TEXT COLLATE "C" NOT NULL,
    members TEXT COLLATE "C" NOT NULL,
    input_schema TEXT COLLATE "C",
    binding TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (install, name)
);
CREATE INDEX tools_by_name ON tools (audience, name);

-- Apart from `tools`, so that a tool which leaves a listing and comes back still has its price.
CREATE TABLE prices (
    install TEXT COLLATE "C" NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    name TEXT COLLATE "C" NOT NULL,
    price TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (install, name)
);

CREATE TABLE policies (
    org TEXT COLLATE "C" PRIMARY KEY,
    policy TEXT COLLATE "C" NOT NULL
);

CREATE TABLE activations (
    org TEXT COLLATE "C" NOT NULL,
    project TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    pin TEXT COLLATE "C",
    -- What the pin approved, as JSON, for a later review.
    approved TEXT COLLATE "C",
    PRIMARY KEY (org, project, name)
);
CREATE INDEX activations_by_name ON activations (name, org);

-- The org's own secrets.
CREATE TABLE secrets (
    install TEXT COLLATE "C" NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    name TEXT COLLATE "C" NOT NULL,
    reference TEXT COLLATE "C" NOT NULL UNIQUE,
    origins TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (install, name)
);

-- A caller's own secrets, or tokens from OAuth. `holder` is the digest of a key or a sign-in, or a word.
CREATE TABLE credentials (
    install TEXT COLLATE "C" NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    holder TEXT COLLATE "C" NOT NULL,
    id TEXT COLLATE "C" NOT NULL,
    reference TEXT COLLATE "C" NOT NULL UNIQUE,
    origins TEXT COLLATE "C" NOT NULL,
    lent BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    renew_at BIGINT,
    -- Until then one host is renewing it or, with a `renewal_error`, none is to try.
    leased_until BIGINT NOT NULL,
    renewal_error TEXT COLLATE "C",
    PRIMARY KEY (install, holder)
);
CREATE INDEX credentials_by_holder ON credentials (holder);
CREATE INDEX credentials_lent ON credentials (install, created_at) WHERE lent = 1;

-- Sign-ins that wait for their callback. `flow` is sealed.
CREATE TABLE sign_ins (
    holder TEXT COLLATE "C" NOT NULL,
    install TEXT COLLATE "C" NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    state TEXT COLLATE "C" NOT NULL UNIQUE,
    flow BYTEA NOT NULL,
    PRIMARY KEY (holder, install)
);

-- `keeper` is the id of the master key that `ciphertext` is under, or 'vault'.
CREATE TABLE sealed (
    reference TEXT COLLATE "C" PRIMARY KEY,
    org TEXT COLLATE "C" NOT NULL,
    keeper TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    ciphertext BYTEA NOT NULL
);

-- What every host of one deployment has to agree on.
CREATE TABLE deployment (
    name TEXT COLLATE "C" PRIMARY KEY,
    value TEXT COLLATE "C" NOT NULL
);

-- No foreign key: an install is first listed before its row is written.
CREATE TABLE guest_state (
    install TEXT COLLATE "C" NOT NULL,
    org TEXT COLLATE "C" NOT NULL,
    credential TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    version BIGINT NOT NULL,
    written_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    value BYTEA NOT NULL,
    PRIMARY KEY (install, org, credential, name)
);
