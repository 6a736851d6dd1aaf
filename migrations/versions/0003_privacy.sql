-- What a restore must do again, beside the redactions: each deleted account, revoked key and
-- purged history.
CREATE TABLE tombstones (id text PRIMARY KEY);
GRANT SELECT, INSERT ON tombstones TO human42_api, human42_owner;

-- A merged patch has put a redacted thought's words into the roster. This erases those copies too.
CREATE FUNCTION erase_from_roster(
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
REVOKE ALL ON FUNCTION erase_from_roster FROM PUBLIC;
GRANT EXECUTE ON FUNCTION erase_from_roster TO human42_owner;

-- The owner's word on a refusal after graduation, and on a banned sender's waiting thoughts.
CREATE POLICY owner_overrules ON events FOR INSERT TO human42_owner
WITH CHECK (type IN ('task.overturned', 'thought.withdrawn'));
