-- Every model call runs these. A statement that takes an array is planned afresh each time, which
-- costs more than running it, so each of these keeps one plan. That plan may have been made while
-- the tables were empty, and so is told to use their indexes.

-- What each act was already told, and what its committee shares.
CREATE FUNCTION recorded_replies(
    keys text[], thoughts text[], ticks integer[], decisions text[], restatement text, reasoning text
) RETURNS TABLE (place bigint, is_own boolean, model text, request text, reply text)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
    packs text[] := packs_naming(keys || decisions);
BEGIN
    IF packs <> '{}' THEN
        RETURN QUERY SELECT wanted.place, call.key = wanted.key, provider || '/' || call.model,
            call.request, call.reply
        FROM unnest(keys, decisions) WITH ORDINALITY AS wanted (key, decision, place)
        JOIN packed_calls AS call
            ON call.key = wanted.key OR (call.decision, purpose) = (wanted.decision, reasoning)
        WHERE pack = ANY (packs) AND outcome = 'ok' AND call.reply IS NOT NULL
        ORDER BY returned_at;
    END IF;
    RETURN QUERY SELECT wanted.place, call.key = wanted.key, provider || '/' || call.model,
        call.request, call.reply
    FROM unnest(keys, thoughts, ticks, decisions)
        WITH ORDINALITY AS wanted (key, thought, tick, decision, place),
    LATERAL (
        SELECT * FROM calls WHERE outcome = 'ok' AND (
            calls.key = wanted.key
            OR (calls.thought, calls.tick, purpose) = (wanted.thought, wanted.tick, restatement)
            OR (calls.decision, purpose) = (wanted.decision, reasoning)
        ) OFFSET 0
    ) AS call
    WHERE call.reply IS NOT NULL ORDER BY returned_at;
END $$;

-- Takes the ledger's lock, and only then reads what may forbid a call. The money is read in one
-- statement, so that a call which is being logged meanwhile is counted exactly once.
CREATE FUNCTION lock_ledger(this_day date, first_day date, paid boolean)
RETURNS TABLE (kind text, name text, micros bigint, today bigint, at timestamptz)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
#variable_conflict use_column
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('ledger'));
    RETURN QUERY SELECT 'suspended', provider, 0::bigint, 0::bigint, since FROM suspensions
    UNION ALL SELECT 'restored', NULL, 0, 0, since FROM unstated_spending
    UNION ALL SELECT 'drawn', sub_cap, micros, 0, at FROM draws WHERE paid
    UNION ALL SELECT kind, sub_cap, sum(micros)::bigint,
        coalesce(sum(micros) FILTER (WHERE day = this_day), 0)::bigint, NULL
    FROM (
        SELECT 'spent' AS kind, sub_cap, day, micros FROM spend
        UNION ALL
        SELECT 'held', sub_cap, day, coalesce(cost_micros, reserved_micros) FROM calls
        WHERE NOT logged
    ) AS money WHERE paid AND day >= first_day GROUP BY kind, sub_cap;
END $$;

-- Closes each reservation that is still open, and returns its call.
CREATE FUNCTION settle_calls(
    ids text[], outcomes text[], replies text[], costs_micros bigint[], returned timestamptz[]
) RETURNS SETOF calls
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    FOR place IN 1..cardinality(ids) LOOP
        RETURN QUERY UPDATE calls
        SET outcome = outcomes[place], reply = replies[place], returned_at = returned[place],
            cost_micros = coalesce(costs_micros[place], reserved_micros),
            logged = NOT sealed OR coalesce((
                SELECT closed FROM ballots WHERE (tick, thought) = (calls.tick, calls.thought)
            ), false)
        WHERE id = ids[place] AND outcome IS NULL RETURNING calls.*;
    END LOOP;
END $$;

-- As it was, except that it no longer turns a whole prompt into JSON to learn its call's id.
CREATE OR REPLACE FUNCTION note_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    changed jsonb;
BEGIN
    IF TG_NARGS = 1 AND TG_ARGV[0] = 'id' THEN
        INSERT INTO unshipped VALUES (TG_TABLE_NAME, jsonb_build_object('id', coalesce(NEW.id, OLD.id)));
    ELSE
        changed := to_jsonb(coalesce(NEW, OLD));
        INSERT INTO unshipped
        SELECT TG_TABLE_NAME, jsonb_object_agg(name, changed -> name) FROM unnest(TG_ARGV) AS name;
    END IF;
    RETURN NULL;
END $$;
ALTER FUNCTION note_change SET plan_cache_mode = force_generic_plan;

-- The same lock and answer, from a plan that is kept and that never reads the whole table.
ALTER FUNCTION erased_with SET plan_cache_mode = force_generic_plan SET enable_seqscan = off;

-- Much faster to write than the usual method, where the server has it.
DO $$
BEGIN
    ALTER TABLE calls ALTER request SET COMPRESSION lz4, ALTER reply SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END $$;
