-- The credential that made a key. Null for one that was made before this was kept.
ALTER TABLE api_keys ADD COLUMN made_by TEXT;

-- So that the use of a revoked key can be put down to its holder.
CREATE TABLE revoked_keys (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    org TEXT NOT NULL,
    user_name TEXT NOT NULL,
    role TEXT NOT NULL,
    project TEXT,
    expires_at BIGINT,
    created_at BIGINT NOT NULL,
    made_by TEXT,
    revoked_at BIGINT NOT NULL
);
CREATE INDEX revoked_keys_by_org ON revoked_keys (org, revoked_at);

-- Each admin key that a host has started with, numbered from 1.
CREATE TABLE admin_keys (
    hash TEXT PRIMARY KEY,
    number BIGINT NOT NULL UNIQUE,
    is_current BIGINT NOT NULL
);

-- `reference` is that of the sealed secret which signs its deliveries.
CREATE TABLE webhooks (
    org TEXT NOT NULL,
    name TEXT NOT NULL,
    url TEXT NOT NULL,
    events TEXT NOT NULL,
    reference TEXT NOT NULL,
    delivered_at BIGINT,
    last_error TEXT,
    dropped BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (org, name)
);

-- What an org's webhooks have been told of, for as long as it holds.
CREATE TABLE alerts (
    org TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (org, subject)
);

-- Events that a webhook has not yet taken. Each webhook gets its own in the order of their ids.
CREATE TABLE deliveries (
    org TEXT NOT NULL,
    webhook TEXT NOT NULL,
    id BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (org, webhook, id)
);
