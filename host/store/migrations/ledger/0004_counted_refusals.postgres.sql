-- Set on a record that stands for many refusals.
ALTER TABLE records ADD COLUMN count BIGINT;

-- Ids never go back, so after the clock has been put back they are ahead of their records' times for a while.
CREATE INDEX records_ahead_of_their_time ON records (org, id, time) WHERE id / 4096000 + 1735689600000 > time;
