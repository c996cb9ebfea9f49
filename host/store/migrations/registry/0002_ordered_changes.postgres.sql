-- What a source's installs may do, as JSON. The built-in sources get theirs at the next start.
ALTER TABLE sources ADD COLUMN capabilities TEXT NOT NULL DEFAULT '{}';

-- A rollback makes a new version, and this is the version that it copied.
ALTER TABLE install_versions ADD COLUMN restored_from BIGINT;

-- Each listing takes a number when it begins. One is stored only if no later one has been.
ALTER TABLE installs ADD COLUMN listings_begun BIGINT NOT NULL DEFAULT 0;
ALTER TABLE installs ADD COLUMN listing_stored BIGINT NOT NULL DEFAULT 0;

-- A pin covers its tool's binding, and those of format 1 did not. Each takes the binding of the tool that it
-- approved: now or, if that tool is not listed as approved, when it next is.
ALTER TABLE activations ADD COLUMN pin_lacks_binding BIGINT NOT NULL DEFAULT 0;
UPDATE activations SET pin_lacks_binding = 1 WHERE pin IS NOT NULL;
CREATE INDEX activations_lacking_binding ON activations (name) WHERE pin_lacks_binding = 1;

-- The install that served an activated name until it stopped listing it, while no other install offers that name.
ALTER TABLE activations ADD COLUMN vacated_by TEXT;

-- What one replica has to tell the others. A row is kept for a few minutes.
CREATE TABLE events (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    time BIGINT NOT NULL,
    event TEXT NOT NULL
);
