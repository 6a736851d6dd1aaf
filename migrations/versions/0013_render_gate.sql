CREATE POLICY engine_renders ON events FOR INSERT TO human42_engine
WITH CHECK (type = 'task.rendered');
CREATE POLICY broker_grades_renders ON events FOR INSERT TO human42_broker
WITH CHECK (type = 'render.graded');

-- The gate's pictures of each task's latest patch.
CREATE TABLE pictures (
    thought text,
    number integer,
    digest text,
    content bytea NOT NULL,
    kept_at timestamptz NOT NULL,
    PRIMARY KEY (thought, number, digest)
);
ALTER TABLE pictures ALTER content SET STORAGE EXTERNAL;
CREATE INDEX ON pictures (digest);

GRANT SELECT, INSERT, DELETE ON pictures TO human42_engine;
GRANT SELECT ON pictures TO human42_api, human42_owner;
ALTER TABLE pictures ENABLE ROW LEVEL SECURITY;
CREATE POLICY engine_keeps ON pictures TO human42_engine USING (true);
CREATE POLICY owner_reads ON pictures FOR SELECT TO human42_owner USING (true);
CREATE POLICY api_reads_merged ON pictures FOR SELECT TO human42_api
USING (EXISTS (SELECT FROM events WHERE key = 'merge/' || pictures.thought || '/' || number));

CREATE TRIGGER screen BEFORE INSERT ON pictures
FOR EACH ROW EXECUTE FUNCTION screen_row('thought');
-- What a merged patch drew is in the pictures of those that came after it, too.
CREATE FUNCTION erase_pictures() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    DELETE FROM pictures WHERE thought = NEW.id OR kept_at >= (
        SELECT occurred_at FROM events WHERE key = 'merge/' || NEW.id || '/1'
        AND EXISTS (SELECT FROM events WHERE thought = NEW.id AND type = 'task.rendered')
    );
    RETURN NULL;
END $$;
CREATE TRIGGER erase_pictures AFTER INSERT ON erased
FOR EACH ROW WHEN (NEW.id = NEW.subject) EXECUTE FUNCTION erase_pictures();
