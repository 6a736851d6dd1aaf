-- The calls as the owner may read them. What could show a sealed vote stays hidden until its
-- reveal, and a provider's refusal, which has no vote in it, never does.
CREATE VIEW owners_calls WITH (security_barrier) AS
SELECT id, key, purpose, provider, model, thought, decision, agent, outcome, issued_at,
    CASE WHEN NOT is_sealed THEN cost_micros END AS cost_micros,
    CASE WHEN NOT is_sealed OR (
        purpose IN ('vote', 'scores') AND request NOT LIKE '%"role": "assistant"%'
    ) THEN request END AS request,
    CASE WHEN NOT is_sealed OR (
        outcome NOT IN ('ok', 'invalid_reply', 'cut_off') AND reply NOT LIKE '%"choices"%'
    ) THEN reply END AS reply,
    is_sealed
FROM calls, LATERAL (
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
GRANT SELECT ON owners_calls TO human42_owner;

-- Good news that has not been sent is withdrawn if the trouble comes back.
GRANT DELETE ON messages, deliveries TO human42_broker;
