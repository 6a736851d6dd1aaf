-- Files to which old histories and seats' calls have moved. One that is rewritten gets a new name.
CREATE TABLE archives (
    id text PRIMARY KEY,
    name text NOT NULL,
    size_bytes bigint NOT NULL,
    sha256 text NOT NULL
);

-- Redactions that a file has yet to follow. `erased` says which calls go, and so do any passages.
CREATE TABLE archive_erasures (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    archive text NOT NULL REFERENCES archives,
    passages text[] NOT NULL DEFAULT '{}',
    issued_since timestamptz
);

ALTER TABLE call_packs ADD archive text REFERENCES archives;
ALTER TABLE histories ADD archive text REFERENCES archives, ALTER content DROP NOT NULL,
    ADD CHECK ((content IS NULL) = (archive IS NOT NULL)) NOT VALID;
CREATE INDEX ON histories (workflow_type, closed_at) WHERE archive IS NULL;

GRANT SELECT ON archives, archive_erasures TO human42_owner;
GRANT INSERT, UPDATE ON archives TO human42_broker;
GRANT UPDATE (passages), DELETE ON archive_erasures TO human42_broker;
GRANT UPDATE (content, archive) ON histories TO human42_broker;
GRANT SELECT ON shareable_calls TO human42_broker;

CREATE FUNCTION archived_packs(names text[]) RETURNS TABLE (pack text, archive text)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT id, archive FROM call_packs WHERE id = ANY (packs_naming(names)) AND archive IS NOT NULL
$$;
REVOKE ALL ON FUNCTION archived_packs FROM PUBLIC;
GRANT EXECUTE ON FUNCTION archived_packs TO human42_owner;

-- The pack keeps its other calls, and the hashes by which the archived ones are found.
CREATE FUNCTION move_to_archive(pack_id text, call_ids text[], archive_id text) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT erase_in_pack(pack_id, call_ids);
    UPDATE call_packs SET archive = archive_id, calls = (
        SELECT coalesce(json_agg(call ORDER BY place), '[]')
        FROM json_array_elements(calls) WITH ORDINALITY AS each (call, place)
        WHERE call ->> 'id' <> ALL (call_ids)
    ) WHERE id = pack_id;
$$;
REVOKE ALL ON FUNCTION move_to_archive FROM PUBLIC;
GRANT EXECUTE ON FUNCTION move_to_archive TO human42_broker;

-- What follows is as it was, except that it notes which files may hold the words.

CREATE OR REPLACE FUNCTION erase_calls(subject_id text, text_ids text[]) RETURNS bigint
LANGUAGE sql SET search_path = public, pg_temp AS $$
    INSERT INTO archive_erasures (archive)
    SELECT DISTINCT archive FROM archived_packs(text_ids || subject_id);
    -- Touching a row is enough: its trigger does the rest.
    WITH touched AS (
        UPDATE calls SET reply = reply
        WHERE (thought = subject_id OR decision = subject_id OR quotes && text_ids) AND salt <> ''
        RETURNING id
    )
    SELECT (SELECT count(*) FROM touched) + coalesce(sum(erase_in_pack(pack, ids)), 0) FROM (
        SELECT pack, array_agg(id) AS ids FROM packed_calls
        WHERE pack = ANY (packs_naming(text_ids || subject_id))
            AND (thought = subject_id OR decision = subject_id OR quotes && text_ids) AND salt <> ''
        GROUP BY pack
    ) AS found
$$;

CREATE OR REPLACE FUNCTION erase_from_roster(
    subject_id text, text_ids text[], hooks text[], voices text[], since timestamptz,
    unmerged_stages text[]
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    -- Not every prompt names the persona that it quotes, so each is also known by a passage of it.
    passages text[] := ARRAY(
        SELECT DISTINCT passage
        FROM texts, substring(body FROM '(?:[[:alnum:],.] ?){30,80}') AS passage
        WHERE id = ANY (text_ids) AND passage IS NOT NULL
    );
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('erasure'));
    UPDATE texts SET thought = subject_id WHERE id = ANY (text_ids) OR (
        thought IN (
            SELECT thought FROM tasks GROUP BY thought
            HAVING max(changed_at) >= since AND bool_and(stage <> ALL (unmerged_stages))
        )
        AND NOT EXISTS (SELECT FROM thoughts WHERE text_id = texts.id)
        AND EXISTS (SELECT FROM unnest(passages) AS passage WHERE strpos(body, passage) > 0)
    );
    UPDATE calls SET quotes = quotes || text_ids WHERE issued_at >= since
        AND EXISTS (SELECT FROM unnest(passages) AS passage WHERE strpos(request, passage) > 0);
    PERFORM erase_in_pack(pack, array_agg(id)) FROM packed_calls
    WHERE pack = ANY (ARRAY(
        SELECT id FROM call_packs WHERE last_issued_at >= since AND EXISTS (
            SELECT FROM unnest(passages) AS passage WHERE strpos(lines::text, passage) > 0
        )
    )) AND issued_at >= since
        AND EXISTS (SELECT FROM unnest(passages) AS passage WHERE strpos(request, passage) > 0)
    GROUP BY pack;
    INSERT INTO archive_erasures (archive, passages, issued_since)
    SELECT DISTINCT archive, passages, since FROM call_packs
    WHERE archive IS NOT NULL AND last_issued_at >= since AND passages <> '{}';
    -- This raises, and so undoes the rest, unless the log has the thought's tombstone.
    PERFORM erase(subject_id);
    DELETE FROM blobs WHERE digest = ANY (hooks);

    WITH spoken AS (
        SELECT decision, step, round, seat
        FROM decision_acts JOIN questions USING (decision)
        WHERE at >= since AND convened -> 'seats' -> seat ->> 'agent' = ANY (voices)
    )
    UPDATE decision_acts SET
        act = CASE WHEN act ? 'rationale' THEN act || '{"rationale": ""}' ELSE act - 'text' END,
        sealed = sealed || '{"rationale": ""}'
    WHERE (decision, step, round, seat) IN (TABLE spoken) AND step IN ('discuss', 'score');
    DELETE FROM decision_acts WHERE step = 'recommend' AND at >= since
        AND ARRAY[(act || coalesce(sealed, '{}')) ->> 'chair', (act || coalesce(sealed, '{}')) ->> 'challenger'] && voices;
END $$;
