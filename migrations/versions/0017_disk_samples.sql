-- The latest reading in each hour of the last week.
CREATE TABLE disk_samples (
    hour timestamptz PRIMARY KEY,
    at timestamptz NOT NULL,
    free_bytes bigint NOT NULL,
    total_bytes bigint NOT NULL
);
GRANT SELECT, INSERT, UPDATE, DELETE ON disk_samples TO human42_broker;
GRANT SELECT ON disk_samples TO human42_engine, human42_owner;

-- As it was, except that it leaves out that table, which says nothing of a restored world's disk.
CREATE OR REPLACE PROCEDURE watch_tables() LANGUAGE plpgsql AS $$
DECLARE
    each record;
BEGIN
    FOR each IN
        SELECT class.oid::regclass AS name, relrowsecurity AS has_policies, (
            SELECT string_agg(quote_literal(attname), ', ') FROM pg_index
            JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
            WHERE indrelid = class.oid AND indisprimary
        ) AS key
        FROM pg_class AS class
        WHERE relkind = 'r' AND relpersistence = 'p' AND relnamespace = 'public'::regnamespace
          AND relowner = (SELECT relowner FROM pg_class WHERE oid = 'events'::regclass)
          AND relname NOT IN (
              'events', 'log_head', 'alembic_version', 'unshipped', 'shipped', 'copies',
              'presence', 'passes', 'disk_samples'
          )
          AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = class.oid AND tgname = 'note_change')
    LOOP
        IF each.key IS NULL THEN
            RAISE EXCEPTION 'the table % has no primary key', each.name;
        END IF;
        EXECUTE format(
            'CREATE TRIGGER note_change AFTER INSERT OR UPDATE OR DELETE ON %s '
            'FOR EACH ROW EXECUTE FUNCTION note_change(%s)', each.name, each.key
        );
        EXECUTE format('GRANT SELECT ON %s TO human42_broker', each.name);
        IF each.has_policies THEN
            EXECUTE format(
                'CREATE POLICY snapshots_read ON %s FOR SELECT TO human42_broker USING (true)',
                each.name
            );
        END IF;
    END LOOP;
END $$;
