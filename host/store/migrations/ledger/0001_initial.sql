-- A record whose action has outside effects is first written with `in_flight` 1 and outcome 'unknown'.
-- `kind` is 'call' on a metered unit, and null on any other record.
CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    time BIGINT NOT NULL,
    org TEXT NOT NULL,
    project TEXT NOT NULL,
    actor TEXT NOT NULL,
    auth TEXT NOT NULL,
    action TEXT NOT NULL,
    resource TEXT NOT NULL,
    request_id TEXT NOT NULL,
    parent BIGINT,
    install TEXT,
    outcome TEXT NOT NULL,
    status BIGINT NOT NULL,
    code TEXT,
    duration_ms BIGINT NOT NULL,
    kind TEXT,
    cents BIGINT NOT NULL,
    details TEXT,
    in_flight BIGINT NOT NULL
);
CREATE INDEX records_by_org ON records (org, id);
CREATE INDEX records_of_changes ON records (org, id) WHERE action <> 'tools.call';
CREATE INDEX records_in_flight ON records (id) WHERE in_flight = 1;

-- Sums of the metered records, written in the same commit and kept when those are gone.
-- Each unit is counted once for each `dimension`: 'project', 'tool' and 'user'.
CREATE TABLE usage (
    org TEXT NOT NULL,
    dimension TEXT NOT NULL,
    day TEXT NOT NULL,
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    calls BIGINT NOT NULL,
    cents BIGINT NOT NULL,
    PRIMARY KEY (org, dimension, day, project, name)
) WITHOUT ROWID;

CREATE TABLE payments (
    id INTEGER PRIMARY KEY,
    record BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    org TEXT NOT NULL,
    project TEXT NOT NULL,
    actor TEXT NOT NULL,
    buyer TEXT NOT NULL,
    request TEXT NOT NULL,
    install TEXT NOT NULL,
    tool TEXT NOT NULL,
    price TEXT NOT NULL,
    units TEXT NOT NULL,
    network TEXT NOT NULL,
    asset TEXT NOT NULL,
    payer TEXT NOT NULL,
    nonce TEXT NOT NULL,
    state TEXT NOT NULL,
    settlement TEXT,
    refund TEXT,
    reason TEXT
);
CREATE UNIQUE INDEX payments_spent_once ON payments (network, asset, payer, nonce) WHERE state NOT IN ('void', 'failed');
CREATE INDEX payments_by_org ON payments (org, id);
CREATE INDEX payments_by_record ON payments (record);
CREATE INDEX payments_by_state ON payments (state, id);
CREATE INDEX payments_by_request ON payments (request, state);

-- Idempotency keys. `result` is sealed, and is null until the call has ended, or when a crash ended it.
CREATE TABLE repeats (
    name TEXT PRIMARY KEY,
    org TEXT NOT NULL,
    request TEXT NOT NULL,
    record BIGINT NOT NULL,
    running BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    result BYTEA
);
CREATE INDEX repeats_by_expiry ON repeats (expires_at, org, bytes);
CREATE INDEX repeats_running ON repeats (record) WHERE running = 1;

-- A call that has a budget writes its org's row first, so that two hosts cannot both take the last place.
CREATE TABLE budget_locks (
    org TEXT PRIMARY KEY,
    record BIGINT NOT NULL
);

-- The hosts that share the store. `number` is in the low bits of each id that one makes, and `beat` moves while it lives.
CREATE TABLE replicas (
    number BIGINT PRIMARY KEY,
    token TEXT NOT NULL,
    beat BIGINT NOT NULL
);

CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- The latest lines of each install, for each org that calls it.
CREATE TABLE guest_logs (
    install TEXT NOT NULL,
    org TEXT NOT NULL,
    id BIGINT NOT NULL,
    time BIGINT NOT NULL,
    project TEXT,
    request_id TEXT,
    level TEXT NOT NULL,
    message TEXT NOT NULL,
    PRIMARY KEY (install, org, id)
);
