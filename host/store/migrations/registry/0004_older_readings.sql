-- The providers of these sources now read the same description in another way. Each tool's pins are carried over
-- when it is next listed.
ALTER TABLE tools ADD COLUMN is_older_reading BIGINT NOT NULL DEFAULT 0;
UPDATE tools SET is_older_reading = 1
WHERE install IN (SELECT id FROM installs WHERE source IN ('connector', 'zap-service', 'agent'));

-- So that the next listing replaces them even if it is the same, and no mark outlasts it.
UPDATE installs SET listing_digest = NULL WHERE source IN ('connector', 'zap-service', 'agent');
