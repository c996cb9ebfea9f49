-- A sign-in may now hold a token until its caller confirms it, so it is swept once it has expired.
ALTER TABLE sign_ins ADD COLUMN expires_at BIGINT NOT NULL DEFAULT 0;

CREATE INDEX guest_state_by_expiry ON guest_state (expires_at);
