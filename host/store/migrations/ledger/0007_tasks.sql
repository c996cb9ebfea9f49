-- Calls that can be reached from any host: tasks, and those that wait for an answer.
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    org TEXT NOT NULL,
    -- A digest of the credential, the user and the project.
    owner TEXT NOT NULL,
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
    state BLOB NOT NULL,
    ending BLOB
);
CREATE INDEX tasks_by_owner ON tasks (owner, id);
CREATE INDEX tasks_by_expiry ON tasks (expires_at);
CREATE INDEX tasks_by_org ON tasks (org, bytes);
CREATE INDEX running_tasks ON tasks (record) WHERE running = 1;

CREATE TABLE task_answers (
    task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE,
    question TEXT NOT NULL,
    answer BLOB NOT NULL,
    PRIMARY KEY (task, question)
);
