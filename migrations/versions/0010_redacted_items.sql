ALTER TABLE source_items
    DROP CONSTRAINT source_items_state_check,
    ADD CHECK (state IN ('waiting', 'taken', 'old', 'repeated', 'discarded', 'redacted'));

-- `erase` blanks the fingerprints of a thought's receipts, after which nothing else would tell
-- that an item has the same words. One that was taken still counts towards its day's limit.
CREATE FUNCTION erase_source_items() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    UPDATE source_items SET state = 'redacted', body = NULL
    WHERE fingerprint = OLD.fingerprint AND state <> 'taken';
    RETURN NULL;
END $$;
CREATE TRIGGER erase_source_items AFTER UPDATE OF fingerprint ON receipts
FOR EACH ROW WHEN (NEW.fingerprint = '' AND OLD.fingerprint <> '')
EXECUTE FUNCTION erase_source_items();
