-- The credential that made a key. Null for one that was made before this was kept.
ALTER TABLE api_keys ADD COLUMN made_by TEXT COLLATE "C";

-- So that the use of a revoked key can be put down to its holder.
CREATE TABLE revoked_keys (
    hash TEXT COLLATE "C" PRIMARY KEY,
    id TEXT COLLATE "C" NOT NULL,
    org TEXT COLLATE "C" NOT NULL,
    user_name TEXT COLLATE "C" NOT NULL,
    role TEXT COLLATE "C" NOT NULL,
    project TEXT COLLATE "C",
    expires_at BIGINT,
    created_at BIGINT NOT NULL,
    made_by TEXT COLLATE "C",
    revoked_at BIGINT NOT NULL
);
CREATE INDEX revoked_keys_by_org ON revoked_keys (org, revoked_at);

-- Each admin key that a host has started with, numbered from 1.
CREATE TABLE admin_keys (
    hash TEXT COLLATE "C" PRIMARY KEY,
    number BIGINT NOT NULL UNIQUE,
    is_current BIGINT NOT NULL
);

-- `reference` is that of the sealed secret which signs its deliveries.
CREATE TABLE webhooks (
    org TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    url TEXT COLLATE "C" NOT NULL,
    events TEXT COLLATE "C" NOT NULL,
    reference TEXT COLLATE "C" NOT NULL,
    delivered_at BIGINT,
    last_error TEXT COLLATE "C",
    dropped BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (org, name)
);

-- What an org's webhooks have been told of, for as long as it holds.
CREATE TABLE alerts (
    org TEXT COLLATE "C" NOT NULL,
    subject TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (org, subject)
);

-- Events that a webhook has not yet taken. Each webhook gets its own in the order of their ids.
CREATE TABLE deliveries (
    org TEXT COLLATE "C" NOT NULL,
    webhook TEXT COLLATE "C" NOT NULL,
    id BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    body TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (org, webhook, id)
);
