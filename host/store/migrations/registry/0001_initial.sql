-- Times are milliseconds since the Unix epoch. An `audience` is an org, or '' for every org.

-- Caches are keyed by these counters. `listing` moves only when the list of tools may differ.
CREATE TABLE revisions (
    audience TEXT PRIMARY KEY,
    revision BIGINT NOT NULL,
    listing BIGINT NOT NULL
);

CREATE TABLE api_keys (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    org TEXT NOT NULL,
    user_name TEXT NOT NULL,
    role TEXT NOT NULL,
    project TEXT,
    expires_at BIGINT,
    created_at BIGINT NOT NULL
);
CREATE INDEX api_keys_by_org ON api_keys (org, created_at);

-- Uploaded code, by its SHA-256. Built-in providers too, when hosts of two versions may share the store.
CREATE TABLE blobs (
    digest TEXT PRIMARY KEY,
    content BYTEA NOT NULL
);

CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    rank BIGINT NOT NULL,
    component TEXT NOT NULL,
    built_in BIGINT NOT NULL
);

CREATE TABLE installs (
    id TEXT PRIMARY KEY,
    org TEXT NOT NULL,
    source TEXT NOT NULL REFERENCES sources (name),
    name TEXT NOT NULL,
    audience TEXT NOT NULL,
    version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    needs TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    failures BIGINT NOT NULL,
    tool_count BIGINT NOT NULL,
    listed_at BIGINT,
    listing_digest TEXT,
    -- Null when the listing cannot change by itself.
    refresh_at BIGINT,
    withheld TEXT NOT NULL,
    UNIQUE (org, source, name)
);
CREATE INDEX installs_by_audience ON installs (audience);
CREATE INDEX installs_by_source ON installs (source);
CREATE INDEX installs_by_refresh ON installs (refresh_at);

CREATE TABLE install_versions (
    install TEXT NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    code TEXT,
    settings TEXT NOT NULL,
    -- What the author submitted, as JSON, when `code` was built from text.
    authored TEXT,
    config TEXT NOT NULL,
    PRIMARY KEY (install, version)
);
CREATE INDEX install_versions_by_code ON install_versions (code);

CREATE TABLE tools (
    install TEXT NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    audience TEXT NOT NULL,
    dispatchable BIGINT NOT NULL,
    fingerprint TEXT NOT NULL,
    original TEXT NOT NULL,
    members TEXT NOT NULL,
    input_schema TEXT,
    binding TEXT NOT NULL,
    PRIMARY KEY (install, name)
);
CREATE INDEX tools_by_name ON tools (audience, name);

-- Apart from `tools`, so that a tool which leaves a listing and comes back still has its price.
CREATE TABLE prices (
    install TEXT NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    price TEXT NOT NULL,
    PRIMARY KEY (install, name)
);

CREATE TABLE policies (
    org TEXT PRIMARY KEY,
    policy TEXT NOT NULL
);

CREATE TABLE activations (
    org TEXT NOT NULL,
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    pin TEXT,
    -- What the pin approved, as JSON, for a later review.
    approved TEXT,
    PRIMARY KEY (org, project, name)
);
CREATE INDEX activations_by_name ON activations (name, org);

-- The org's own secrets.
CREATE TABLE secrets (
    install TEXT NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    reference TEXT NOT NULL UNIQUE,
    origins TEXT NOT NULL,
    PRIMARY KEY (install, name)
);

-- A caller's own secrets, or tokens from OAuth. `holder` is the digest of a key or a sign-in, or a word.
CREATE TABLE credentials (
    install TEXT NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    holder TEXT NOT NULL,
    id TEXT NOT NULL,
    reference TEXT NOT NULL UNIQUE,
    origins TEXT NOT NULL,
    lent BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    renew_at BIGINT,
    -- Until then one host is renewing it or, with a `renewal_error`, none is to try.
    leased_until BIGINT NOT NULL,
    renewal_error TEXT,
    PRIMARY KEY (install, holder)
);
CREATE INDEX credentials_by_holder ON credentials (holder);
CREATE INDEX credentials_lent ON credentials (install, created_at) WHERE lent = 1;

-- Sign-ins that wait for their callback. `flow` is sealed.
CREATE TABLE sign_ins (
    holder TEXT NOT NULL,
    install TEXT NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    state TEXT NOT NULL UNIQUE,
    flow BYTEA NOT NULL,
    PRIMARY KEY (holder, install)
);

-- `keeper` is the id of the master key that `ciphertext` is under, or 'vault'.
CREATE TABLE sealed (
    reference TEXT PRIMARY KEY,
    org TEXT NOT NULL,
    keeper TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    ciphertext BYTEA NOT NULL
);

-- What every host of one deployment has to agree on.
CREATE TABLE deployment (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- No foreign key: an install is first listed before its row is written.
CREATE TABLE guest_state (
    install TEXT NOT NULL,
    org TEXT NOT NULL,
    credential TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    written_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    value BYTEA NOT NULL,
    PRIMARY KEY (install, org, credential, name)
);
