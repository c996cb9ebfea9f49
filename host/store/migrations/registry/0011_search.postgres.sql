-- What a source says of a tool beside its definition. No pin covers either.
ALTER TABLE tools ADD COLUMN keywords TEXT NOT NULL DEFAULT '';
ALTER TABLE tools ADD COLUMN result_outline TEXT;

-- The listing's digest and then the model's, once each tool of that listing has its vector.
ALTER TABLE installs ADD COLUMN embedded_as TEXT COLLATE "C" NOT NULL DEFAULT '';

CREATE TABLE tool_vectors (
    install TEXT COLLATE "C" NOT NULL REFERENCES installs (id) ON DELETE CASCADE,
    -- Of the model and the text.
    digest TEXT COLLATE "C" NOT NULL,
    vector BYTEA NOT NULL,
    PRIMARY KEY (install, digest)
);
