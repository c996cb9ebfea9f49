-- Calls that can be reached from any host: tasks, and those that wait for an answer.
CREATE TABLE tasks (
    id TEXT COLLATE "C" PRIMARY KEY,
    org TEXT COLLATE "C" NOT NULL,
    -- A digest of the credential, the user and the project.
    owner TEXT COLLATE "C" NOT NULL,
    record BIGINT NOT NULL,
    name TEXT NOT NULL,
    -- 0 for a call that has only asked something.
    is_task BIGINT NOT NULL,
    running BIGINT NOT NULL,
    cancelled BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    -- These two are under the master key. A task that has stopped with no ending is `unknown`.
    state BYTEA NOT NULL,
    ending BYTEA
);
CREATE INDEX tasks_by_owner ON tasks (owner, id);
CREATE INDEX tasks_by_expiry ON tasks (expires_at);
CREATE INDEX tasks_by_org ON tasks (org, bytes);
CREATE INDEX running_tasks ON tasks (record) WHERE running = 1;

CREATE TABLE task_answers (
    task TEXT COLLATE "C" NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    question TEXT COLLATE "C" NOT NULL,
    answer BYTEA NOT NULL,
    PRIMARY KEY (task, question)
);
