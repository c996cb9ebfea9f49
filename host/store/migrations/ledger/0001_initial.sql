-- A call that has outside effects is first written with `in_flight` 1 and outcome 'unknown'.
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
    in_flight BIGINT NOT NULL
);
CREATE INDEX records_by_org ON records (org, id);
CREATE INDEX records_in_flight ON records (id) WHERE in_flight = 1;
