-- What a call resolved to, by names that outlast the install, and why it failed.
ALTER TABLE records ADD COLUMN source TEXT COLLATE "C";
ALTER TABLE records ADD COLUMN install_name TEXT COLLATE "C";
ALTER TABLE records ADD COLUMN version BIGINT;
ALTER TABLE records ADD COLUMN cause TEXT COLLATE "C";
CREATE INDEX records_by_request ON records (request_id);
CREATE INDEX records_of_failures ON records (org, install, id) WHERE cause IS NOT NULL AND kind = 'call';

-- The lines of failed calls are counted apart, so that other lines do not push them out.
ALTER TABLE guest_logs ADD COLUMN of_failure BIGINT NOT NULL DEFAULT 0;

-- A day of each install's calls, by the five minutes in which they ended and the most that they took.
CREATE TABLE call_counts (
    org TEXT COLLATE "C" NOT NULL,
    since BIGINT NOT NULL,
    install TEXT COLLATE "C" NOT NULL,
    project TEXT COLLATE "C" NOT NULL,
    within_ms BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    errors BIGINT NOT NULL,
    PRIMARY KEY (org, since, install, project, within_ms)
);

-- How many of an install's latest calls have failed in a row. It has no row while that is none.
CREATE TABLE failure_streaks (
    org TEXT COLLATE "C" NOT NULL,
    install TEXT COLLATE "C" NOT NULL,
    failures BIGINT NOT NULL,
    latest_at BIGINT NOT NULL,
    PRIMARY KEY (org, install)
);
