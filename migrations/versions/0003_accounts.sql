-- The browsers from which each account has sent thoughts, so that a ban covers them all. It is not
-- in the log, which would tie a payer to their thoughts.
CREATE TABLE account_senders (
    account text,
    sender text,
    PRIMARY KEY (account, sender)
);
CREATE INDEX ON account_senders (sender);
INSERT INTO account_senders
SELECT DISTINCT account, sender FROM account_thoughts JOIN thoughts ON id = thought
WHERE NOT EXISTS (
    SELECT FROM receipts WHERE receipts.thought = thoughts.id AND receipts.sender <> thoughts.sender
);
GRANT SELECT, INSERT, DELETE ON account_senders TO human42_api;
GRANT SELECT ON account_senders TO human42_owner;

-- An account that is deleted takes its unpublished thoughts and remarks with it.
CREATE POLICY accounts_erase ON events FOR INSERT TO human42_api WITH CHECK (
    (type = 'thought.redacted' AND key = 'redaction/' || thought AND EXISTS (
        SELECT FROM account_thoughts JOIN thoughts ON thoughts.id = account_thoughts.thought
        WHERE account = acting_for() AND thoughts.id = events.thought
            AND NOT EXISTS (SELECT FROM texts WHERE id = text_id AND visibility = 'public')
    )) OR (type = 'aside.redacted' AND EXISTS (
        SELECT FROM orders
        WHERE key = 'redaction/' || id AND payer = 'credits:' || acting_for() AND tick IS NULL
    ))
);
GRANT UPDATE (redacted) ON thoughts TO human42_api;
-- A redaction drops the thought's tasks. An unpublished one has none, so no policy lets the api.
GRANT UPDATE (stage, changed_seq, changed_at) ON tasks TO human42_api;
ALTER TABLE tasks ENABLE ROW LEVEL SECURITY;
-- The next start makes it again, along with the policy that lets a snapshot read such a table.
DROP TRIGGER IF EXISTS note_change ON tasks;
CREATE POLICY everyone_reads ON tasks FOR SELECT USING (true);
CREATE POLICY insiders ON tasks TO human42_engine, human42_broker, human42_owner USING (true);

CREATE FUNCTION erase_aside(order_id text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    gone text := (SELECT text_id FROM orders WHERE id = order_id);
BEGIN
    IF NOT EXISTS (
        SELECT FROM events WHERE key = 'redaction/' || order_id AND type = 'aside.redacted'
    ) THEN
        RAISE EXCEPTION 'the log has no tombstone for it';
    END IF;
    PERFORM pg_advisory_xact_lock(hashtext('erasure'));
    DELETE FROM texts WHERE id = gone;
    INSERT INTO erased VALUES (gone, order_id) ON CONFLICT DO NOTHING;
    UPDATE calls SET reply = reply WHERE quotes @> ARRAY[gone];
END $$;
REVOKE ALL ON FUNCTION erase_aside FROM PUBLIC;
GRANT EXECUTE ON FUNCTION erase_aside TO human42_api;

-- So that a payer who comes back from Stripe can be told what became of the payment.
GRANT SELECT (payment, purpose) ON checkouts TO human42_api;
GRANT SELECT (payment, minor_units) ON reversals TO human42_api;

CREATE POLICY owner_unassigns ON events FOR INSERT TO human42_owner
WITH CHECK (type = 'ledger.unclaimed');
CREATE POLICY broker_takes_back ON events FOR INSERT TO human42_broker
WITH CHECK (type = 'idea.unhastened');
