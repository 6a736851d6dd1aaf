-- Whether its result has been handed over. Null unless it was asked by a program that may retry
-- without an idempotency key.
ALTER TABLE questions ADD COLUMN collected boolean;
CREATE INDEX ON questions (asker, fingerprint) WHERE collected IS NOT NULL;
GRANT UPDATE (collected) ON questions TO human42_api, human42_owner;

-- Only the broker may read calls. Their lengths could hint at a sealed vote, so this gives sums
-- alone, and only once the votes are revealed. A reply need not be JSON, hence the patterns.
CREATE FUNCTION decision_tokens(wanted text, OUT read bigint, OUT written bigint)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT coalesce(sum(substring(reply FROM '"prompt_tokens": *([0-9]{1,9})')::integer), 0),
        coalesce(sum(substring(reply FROM '"completion_tokens": *([0-9]{1,9})')::integer), 0)
    FROM calls
    WHERE decision = wanted
        AND EXISTS (SELECT FROM decision_acts WHERE decision = wanted AND act ? 'scores')
        AND EXISTS (
            SELECT FROM questions WHERE decision = wanted
                AND (asker = acting_for() OR pg_has_role(session_user, 'human42_owner', 'MEMBER'))
        )
$$;
REVOKE ALL ON FUNCTION decision_tokens FROM PUBLIC;
GRANT EXECUTE ON FUNCTION decision_tokens TO human42_api, human42_owner;
