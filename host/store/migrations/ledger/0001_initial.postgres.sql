-- A record whose action has outside effects is first written with `in_flight` 1 and outcome 'unknown'.
-- `kind` is 'call' on a metered unit, and null on any other record.
CREATE TABLE records (
    id BIGINT PRIMARY KEY,
    time BIGINT NOT NULL,
    org TEXT COLLATE "C" NOT NULL,
    project TEXT COLLATE "C" NOT NULL,
    actor TEXT COLLATE "C" NOT NULL,
    auth TEXT COLLATE "C" NOT NULL,
    action TEXT COLLATE "C" NOT NULL,
    resource TEXT COLLATE "C" NOT NULL,
    request_id TEXT COLLATE "C" NOT NULL,
    parent BIGINT,
    install TEXT COLLATE "C",
    outcome TEXT COLLATE "C" NOT NULL,
    status BIGINT NOT NULL,
    code TEXT COLLATE "C",
    duration_ms BIGINT NOT NULL,
    kind TEXT COLLATE "C",
    cents BIGINT NOT NULL,
    details TEXT COLLATE "C",
    in_flight BIGINT NOT NULL
);
CREATE INDEX records_by_org ON records (org, id);
CREATE INDEX records_of_changes ON records (org, id) WHERE action <> 'tools.call';
CREATE INDEX records_in_flight ON records (id) WHERE in_flight = 1;

-- Sums of the metered records, written in the same commit and kept when those are gone.
-- Each unit is counted once for each `dimension`: 'project', 'tool' and 'user'.
CREATE TABLE usage (
    org TEXT COLLATE "C" NOT NULL,
    dimension TEXT COLLATE "C" NOT NULL,
    day TEXT COLLATE "C" NOT NULL,
    project TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    calls BIGINT NOT NULL,
    cents BIGINT NOT NULL,
    PRIMARY KEY (org, dimension, day, project, name)
);

CREATE TABLE payments (
    id BIGINT PRIMARY KEY,
    record BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    org TEXT COLLATE "C" NOT NULL,
    project TEXT COLLATE "C" NOT NULL,
    actor TEXT COLLATE "C" NOT NULL,
    buyer TEXT COLLATE "C" NOT NULL,
    request TEXT COLLATE "C" NOT NULL,
    install TEXT COLLATE "C" NOT NULL,
    tool TEXT COLLATE "C" NOT NULL,
    price TEXT COLLATE "C" NOT NULL,
    units TEXT COLLATE "C" NOT NULL,
    network TEXT COLLATE "C" NOT NULL,
    asset TEXT COLLATE "C" NOT NULL,
    payer TEXT COLLATE "C" NOT NULL,
    nonce TEXT COLLATE "C" NOT NULL,
    state TEXT COLLATE "C" NOT NULL,
    settlement TEXT COLLATE "C",
    refund TEXT COLLATE "C",
    reason TEXT COLLATE "C"
);
CREATE UNIQUE INDEX payments_spent_once ON payments (network, asset, payer, nonce) WHERE state NOT IN ('void', 'failed');
CREATE INDEX payments_by_org ON payments (org, id);
CREATE INDEX payments_by_record ON payments (record);
CREATE INDEX payments_by_state ON payments (state, id);
CREATE INDEX payments_by_request ON payments (request, state);

-- Idempotency keys. `result` is sealed, and is null until the call has ended, or when a crash ended it.
CREATE TABLE repeats (
    name TEXT COLLATE "C" PRIMARY KEY,
    org TEXT COLLATE "C" NOT NULL,
    request TEXT COLLATE "C" NOT NULL,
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
    org TEXT COLLATE "C" PRIMARY KEY,
    record BIGINT NOT NULL
);

-- The hosts that share the store. `number` is in the low bits of each id that one makes, and `beat` moves while it lives.
CREATE TABLE replicas (
    number BIGINT PRIMARY KEY,
    token TEXT COLLATE "C" NOT NULL,
    beat BIGINT NOT NULL
);

CREATE TABLE leases (
    name TEXT COLLATE "C" PRIMARY KEY,
    holder TEXT COLLATE "C" NOT NULL,
    expires_at BIGINT NOT NULL
);

-- The latest lines of each install, for each org that calls it.
CREATE TABLE guest_logs (
    install TEXT COLLATE "C" NOT NULL,
    org TEXT COLLATE "C" NOT NULL,
    id BIGINT NOT NULL,
    time BIGINT NOT NULL,
    project TEXT COLLATE "C",
    request_id TEXT COLLATE "C",
    level TEXT COLLATE "C" NOT NULL,
    message TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (install, org, id)
);
