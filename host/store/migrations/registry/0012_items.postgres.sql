-- A row may also be a `prompt`, a `resource` or a `template`.
ALTER TABLE tools ADD COLUMN kind TEXT NOT NULL DEFAULT 'tool';
