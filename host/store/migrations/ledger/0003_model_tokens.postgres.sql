-- The tokens that hosted agents have used of the deployment's model.
ALTER TABLE usage ADD COLUMN tokens BIGINT NOT NULL DEFAULT 0;
