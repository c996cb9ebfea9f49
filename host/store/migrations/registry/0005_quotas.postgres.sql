-- The quotas that a SuperAdmin has set for an org, as JSON.
CREATE TABLE quotas (
    org TEXT COLLATE "C" PRIMARY KEY,
    quotas TEXT NOT NULL
);

-- What an install counts against its org's quotas, so that a change need not read every version and tool.
-- `code_bytes` covers all its versions. `compiled_bytes` is of the current one, and is known once that is written.
ALTER TABLE installs ADD COLUMN code_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE installs ADD COLUMN compiled_bytes BIGINT NOT NULL DEFAULT 0;
ALTER TABLE installs ADD COLUMN tool_bytes BIGINT NOT NULL DEFAULT 0;
UPDATE installs SET
    code_bytes = (
        SELECT COALESCE(SUM(OCTET_LENGTH(config) + OCTET_LENGTH(settings) + COALESCE(OCTET_LENGTH(authored), 0)), 0)
        FROM install_versions WHERE install = installs.id
    ) + (
        SELECT COALESCE(SUM(OCTET_LENGTH(content)), 0)
        FROM blobs WHERE digest IN (SELECT code FROM install_versions WHERE install = installs.id)
    ) + (
        SELECT 8192 * COUNT(*) FROM secrets WHERE install = installs.id
    ),
    tool_bytes = OCTET_LENGTH(withheld) + (
        SELECT COALESCE(SUM(OCTET_LENGTH(original) + OCTET_LENGTH(members) + COALESCE(OCTET_LENGTH(input_schema), 0) + OCTET_LENGTH(binding)), 0)
        FROM tools WHERE install = installs.id
    );

CREATE INDEX pins_by_org ON activations (org, OCTET_LENGTH(approved)) WHERE approved IS NOT NULL;
CREATE INDEX guest_state_by_org ON guest_state (org);

-- The org of the person whose credential it is. Null for the install's own, and for those that were stored earlier.
ALTER TABLE credentials ADD COLUMN org TEXT COLLATE "C";
CREATE INDEX credentials_by_org ON credentials (org, install);
