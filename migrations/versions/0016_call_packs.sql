-- Old calls, about a thousand to a row. Prompts repeat each other line by line, so a pack holds each
-- line once, and is large enough for PostgreSQL to compress. Packs share nothing with one another.
CREATE TABLE call_packs (
    -- That of its first call.
    id text PRIMARY KEY,
    last_issued_at timestamptz NOT NULL,
    -- Of every name by which one of its calls is looked for.
    hashes bigint[] NOT NULL,
    -- Each call's row, in which `request` and `reply` are places in `lines`.
    calls json NOT NULL,
    lines jsonb NOT NULL
);
CREATE INDEX ON call_packs USING gin (hashes) WITH (fastupdate = off);

-- Such an index never forgets a key, and what stays in these tables is short enough to read through.
DROP INDEX calls_quotes_idx, sealed_votes_quotes_idx;

-- A reveal copies the whole of each vote into the log and `texts`. A void ballot's stay here.
CREATE FUNCTION forget_revealed_votes(revealed_before timestamptz) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT pg_advisory_xact_lock_shared(hashtext('erasure'));
    DELETE FROM sealed_votes WHERE ctid = ANY (ARRAY(
        SELECT sealed_votes.ctid FROM sealed_votes JOIN committees USING (tick, thought)
        WHERE revealed IS NOT NULL AND closed_at < revealed_before
        LIMIT 10000 FOR UPDATE OF sealed_votes SKIP LOCKED
    ));
$$;
REVOKE ALL ON FUNCTION forget_revealed_votes FROM PUBLIC;
GRANT EXECUTE ON FUNCTION forget_revealed_votes TO human42_broker;

CREATE FUNCTION hashes_of(names text[]) RETURNS bigint[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN ARRAY(
        SELECT DISTINCT ('x' || encode(sha256(convert_to(name, 'UTF8')), 'hex'))::bit(64)::bigint
        FROM unnest(names) AS name WHERE name IS NOT NULL
    );
END $$;

CREATE FUNCTION packs_naming(names text[]) RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = public, pg_temp SET enable_seqscan = off SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    wanted bigint[] := hashes_of(names);
BEGIN
    RETURN ARRAY(SELECT id FROM call_packs WHERE hashes && wanted);
END $$;
REVOKE ALL ON FUNCTION packs_naming FROM PUBLIC;
GRANT EXECUTE ON FUNCTION packs_naming TO human42_broker, human42_owner;

-- Read this and the views below with a condition on `pack`, or they open every pack.
CREATE VIEW packed_calls AS
SELECT call.id, key, purpose, role, sub_cap, model, provider, thought, tick, agent, decision, purse,
    quotes, (
        SELECT coalesce(string_agg(loaded.lines ->> line, '\n' ORDER BY place), '')
        FROM unnest(request) WITH ORDINALITY AS listed (line, place)
    ) AS request, loaded.lines ->> reply AS reply,
    salt, day, reserved_micros, cost_micros, outcome, issued_at, deadline, returned_at, sealed,
    true AS logged, call_packs.id AS pack
FROM call_packs,
    -- Decompressed once for the pack, and not once for each line.
    LATERAL (SELECT call_packs.lines || '[]' AS lines OFFSET 0) AS loaded,
    json_to_recordset(call_packs.calls) AS call (
        id text, key text, purpose text, role text, sub_cap text, model text, provider text,
        thought text, tick integer, agent text, decision text, purse text, quotes text[],
        request integer[], reply integer, salt text, day date, reserved_micros bigint,
        cost_micros bigint, outcome text, issued_at timestamptz, deadline timestamptz,
        returned_at timestamptz, sealed boolean
    );

CREATE VIEW all_calls AS SELECT *, NULL::text AS pack FROM calls UNION ALL TABLE packed_calls;
GRANT SELECT ON packed_calls, all_calls TO human42_broker;

-- Makes one pack if there are calls enough to fill it, and returns how many went in.
CREATE FUNCTION pack_calls(
    issued_before timestamptz, most_calls integer, most_bytes integer, recent_ticks integer
) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = public, pg_temp SET work_mem = '32MB' SET jit = off AS $$
DECLARE
    chosen text[];
    is_full boolean;
    moved integer;
BEGIN
    -- An erasure finds each call either where it was or in its pack.
    PERFORM pg_advisory_xact_lock_shared(hashtext('erasure'));
    WITH old AS (
        SELECT id, issued_at, octet_length(request) + coalesce(octet_length(reply), 0) AS bytes
        FROM calls WHERE logged AND issued_at < issued_before
            AND (tick IS NULL OR tick < (SELECT max(number) FROM ticks) - recent_ticks)
        ORDER BY issued_at LIMIT most_calls FOR UPDATE SKIP LOCKED
    ), added AS (
        SELECT *, sum(bytes) OVER (ORDER BY issued_at, id) AS total FROM old
    )
    SELECT array_agg(id ORDER BY issued_at, id) FILTER (WHERE total - bytes < most_bytes),
        count(*) = most_calls OR max(total) >= most_bytes
    INTO chosen, is_full FROM added;
    IF is_full IS NOT true THEN
        RETURN 0;
    END IF;

    WITH whole AS (
        SELECT * FROM calls WHERE id = ANY (chosen)
    ), parts AS (
        -- A request is JSON, in which a line ends with these two characters.
        SELECT id, place, line FROM whole,
            unnest(string_to_array(request, '\n')) WITH ORDINALITY AS split (line, place)
        UNION ALL SELECT id, NULL, reply FROM whole WHERE reply IS NOT NULL
    ), numbered AS (
        -- In order, so that like lines lie together and compress well.
        SELECT *, dense_rank() OVER (ORDER BY line COLLATE "C") - 1 AS number FROM parts
    ), places AS (
        SELECT id, array_agg(number ORDER BY place) FILTER (WHERE place IS NOT NULL) AS request,
            min(number) FILTER (WHERE place IS NULL) AS reply
        FROM numbered GROUP BY id
    )
    INSERT INTO call_packs SELECT chosen[1], (SELECT max(issued_at) FROM whole), hashes_of(ARRAY(
        -- A seat's key is looked for only during its tick.
        SELECT unnest(ARRAY[id, thought, decision, purse, CASE WHEN tick IS NULL THEN key END] || quotes)
        FROM whole
    )), (
        SELECT json_strip_nulls(json_agg(call ORDER BY issued_at, id)) FROM (
            -- What neighbours have in common comes first, for the same reason.
            SELECT role, sub_cap, provider, model, outcome, day, sealed, purpose, thought, tick,
                decision, purse, key, agent, quotes, places.request, places.reply, reserved_micros,
                cost_micros, issued_at, deadline, returned_at, id, salt
            FROM whole LEFT JOIN places USING (id)
        ) AS call
    ), (
        SELECT coalesce(jsonb_agg(line ORDER BY number), '[]')
        FROM (SELECT DISTINCT ON (number) number, line FROM numbered ORDER BY number) AS once
    );

    DELETE FROM calls USING packed_calls AS packed
    WHERE pack = chosen[1] AND calls.id = packed.id AND to_jsonb(calls) = to_jsonb(packed) - 'pack';
    GET DIAGNOSTICS moved = ROW_COUNT;
    IF moved <> cardinality(chosen) THEN
        RAISE EXCEPTION 'a pack does not give back the calls that went into it';
    END IF;
    RETURN moved;
END $$;
REVOKE ALL ON FUNCTION pack_calls FROM PUBLIC;
GRANT EXECUTE ON FUNCTION pack_calls TO human42_broker;

-- Erases the words of those calls, and every line that no other call has. Returns how many calls.
CREATE FUNCTION erase_in_pack(pack_id text, call_ids text[]) RETURNS integer
LANGUAGE sql SET search_path = public, pg_temp AS $$
    WITH listed AS MATERIALIZED (
        SELECT place, CASE WHEN call ->> 'id' = ANY (call_ids)
            THEN (call::jsonb - 'request' - 'reply' || '{"salt": ""}')::json ELSE call
        END AS call
        FROM call_packs, json_array_elements(calls) WITH ORDINALITY AS each (call, place)
        WHERE id = pack_id
    ), used AS (
        SELECT unnest(request || reply) AS number
        FROM listed, json_to_record(call) AS its (request integer[], reply integer)
    )
    UPDATE call_packs SET calls = (SELECT json_agg(call ORDER BY place) FROM listed), lines = (
        SELECT coalesce(
            jsonb_agg(CASE WHEN place - 1 IN (TABLE used) THEN line ELSE '""' END ORDER BY place), '[]'
        )
        FROM jsonb_array_elements(lines) WITH ORDINALITY AS each (line, place)
    ) WHERE id = pack_id RETURNING cardinality(call_ids)
$$;
REVOKE ALL ON FUNCTION erase_in_pack FROM PUBLIC;

-- Erases each call that is about the subject or quotes one of the texts. Returns how many.
CREATE FUNCTION erase_calls(subject_id text, text_ids text[]) RETURNS bigint
LANGUAGE sql SET search_path = public, pg_temp AS $$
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
REVOKE ALL ON FUNCTION erase_calls FROM PUBLIC;

-- What follows is as it was, except that it reaches the packs too.

CREATE OR REPLACE FUNCTION erase(subject_id text, OUT texts_erased bigint, OUT calls_erased bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    own text[] := ARRAY(SELECT id FROM texts WHERE thought = subject_id);
    gone text[];
BEGIN
    IF NOT EXISTS (
        SELECT FROM events
        WHERE key = 'redaction/' || subject_id AND type IN ('thought.redacted', 'decision.redacted')
    ) THEN
        RAISE EXCEPTION 'the log has no tombstone for it';
    END IF;
    PERFORM pg_advisory_xact_lock(hashtext('erasure'));

    -- The copies of a patch that went to a runner, and came back.
    DELETE FROM blobs WHERE kept_until IS NOT NULL AND digest IN (
        SELECT encode(sha256(convert_to(body, 'UTF8')), 'hex') FROM texts WHERE id = ANY (own)
    );
    -- Another thought's own words go only with a tombstone of their own.
    WITH deleted AS (
        DELETE FROM texts WHERE thought = subject_id OR (
            quotes && own
            AND NOT EXISTS (SELECT FROM thoughts WHERE id = texts.thought AND text_id = texts.id)
        ) RETURNING id
    ) SELECT ARRAY(TABLE deleted) INTO gone;
    texts_erased := cardinality(gone);
    INSERT INTO erased SELECT unnest(gone || subject_id), subject_id ON CONFLICT DO NOTHING;

    calls_erased := erase_calls(subject_id, gone);
    UPDATE sealed_votes SET rationale = rationale WHERE quotes && gone;

    DELETE FROM memories WHERE thought = subject_id;
    UPDATE receipts SET fingerprint = '' WHERE thought = subject_id;
    DELETE FROM contexts WHERE decision = subject_id;
    DELETE FROM decision_acts WHERE decision = subject_id;
    -- The row stays, with no seats, for the steps of a decision that is still running.
    UPDATE questions SET fingerprint = '', convened = '{"seed": 0}',
        asked = '{"question": "", "options": [], "localOnly": false}'
    WHERE decision = subject_id;
END $$;

CREATE OR REPLACE FUNCTION erase_aside(order_id text) RETURNS void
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
    PERFORM erase_calls(order_id, ARRAY[gone]);
END $$;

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

CREATE OR REPLACE VIEW shareable_calls WITH (security_barrier) AS
SELECT id, request, reply, salt, pack FROM all_calls AS calls
WHERE logged AND decision IS NULL AND thought IS NOT NULL AND request <> ''
    AND cardinality(quotes) > 0
    AND NOT EXISTS (
        SELECT FROM unnest(quotes) AS quoted
        WHERE NOT EXISTS (SELECT FROM texts WHERE id = quoted AND visibility = 'public')
    )
    AND (tick IS NULL OR EXISTS (
        SELECT FROM committees JOIN seats USING (tick, thought)
        WHERE (tick, thought, agent) = (calls.tick, calls.thought, calls.agent)
            AND revealed IS NOT NULL
            AND (commitment IS NOT NULL OR (blocked IS NOT NULL AND calls.outcome <> 'ok'))
    ));

CREATE OR REPLACE VIEW owners_calls WITH (security_barrier) AS
SELECT id, key, purpose, provider, model, thought, decision, agent, outcome, issued_at,
    CASE WHEN NOT is_sealed THEN cost_micros END AS cost_micros,
    CASE WHEN NOT is_sealed OR (
        purpose IN ('vote', 'scores') AND request NOT LIKE '%"role": "assistant"%'
    ) THEN request END AS request,
    CASE WHEN NOT is_sealed OR (
        outcome NOT IN ('ok', 'invalid_reply', 'cut_off') AND reply NOT LIKE '%"choices"%'
    ) THEN reply END AS reply,
    is_sealed, pack
FROM all_calls AS calls, LATERAL (
    SELECT CASE WHEN decision IS NOT NULL THEN
        key ~ '^(score|advice|challenge)/' AND NOT EXISTS (
            SELECT FROM decision_acts AS acts WHERE acts.decision = calls.decision AND act ? 'scores'
        )
    ELSE sealed AND NOT EXISTS (
        SELECT FROM committees JOIN seats USING (tick, thought)
        WHERE (tick, thought, agent) = (calls.tick, calls.thought, calls.agent)
            AND revealed IS NOT NULL AND (commitment IS NOT NULL OR calls.outcome <> 'ok')
    ) END AS is_sealed
) AS seal;

CREATE OR REPLACE FUNCTION decision_tokens(wanted text, OUT read bigint, OUT written bigint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT coalesce(sum(substring(reply FROM '"prompt_tokens": *([0-9]{1,9})')::integer), 0),
        coalesce(sum(substring(reply FROM '"completion_tokens": *([0-9]{1,9})')::integer), 0)
    FROM all_calls
    WHERE decision = wanted AND (pack IS NULL OR pack = ANY (packs_naming(ARRAY[wanted])))
        AND EXISTS (SELECT FROM decision_acts WHERE decision = wanted AND act ? 'scores')
        AND EXISTS (
            SELECT FROM questions WHERE decision = wanted
                AND (asker = acting_for() OR pg_has_role(session_user, 'human42_owner', 'MEMBER'))
        )
$$;
