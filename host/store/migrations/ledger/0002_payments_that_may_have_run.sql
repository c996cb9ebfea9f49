-- A payment that was never settled can be presented again, unless its call may have had an effect.
ALTER TABLE payments ADD COLUMN may_have_run BIGINT NOT NULL DEFAULT 0;
DROP INDEX payments_spent_once;
CREATE UNIQUE INDEX payments_spent_once ON payments (network, asset, payer, nonce)
    WHERE (state NOT IN ('void', 'failed') OR may_have_run = 1);

-- A caller who cancelled is owed no result, and so no refund when a pending payment is found settled.
ALTER TABLE payments ADD COLUMN was_cancelled BIGINT NOT NULL DEFAULT 0;
