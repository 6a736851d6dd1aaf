-- How far each source has been read.
CREATE TABLE sources (
    name text PRIMARY KEY,
    salt text NOT NULL,
    -- A digest of the settings that say what is read.
    address text NOT NULL,
    began_at timestamptz,
    cursor jsonb,
    polled_at timestamptz,
    not_before timestamptz,
    failures integer NOT NULL DEFAULT 0,
    failure text
);

-- Every item that was ever seen. Its words are here only while it waits: after that they are a
-- thought's, which `erase` reaches. The two digests stay, so that it is never taken again.
CREATE TABLE source_items (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text NOT NULL,
    key text NOT NULL,
    fingerprint text NOT NULL,
    state text NOT NULL CHECK (state IN ('waiting', 'taken', 'old', 'repeated', 'discarded')),
    body text CHECK ((body IS NOT NULL) = (state = 'waiting')),
    taken_at timestamptz,
    UNIQUE (source, key)
);
CREATE INDEX ON source_items (fingerprint);
CREATE INDEX ON source_items (source, id) WHERE state = 'waiting';
CREATE INDEX ON source_items (taken_at) WHERE taken_at IS NOT NULL;

GRANT SELECT, INSERT, UPDATE ON sources, source_items TO human42_broker;
GRANT SELECT (name, polled_at, failures, failure) ON sources TO human42_owner;
GRANT SELECT (source, state, taken_at), UPDATE (state, body) ON source_items TO human42_owner;
-- The api adds a webhook's items, and cannot read any item's words.
GRANT SELECT (source, key, fingerprint, state), INSERT (source, key, fingerprint, state, body)
ON source_items TO human42_api;

CREATE POLICY broker_takes_from_sources ON events FOR INSERT TO human42_broker WITH CHECK (
    type IN ('source.lost', 'source.recovered') OR (
        type = 'thought.injected'
        AND convert_from(canonical, 'UTF8')::jsonb #>> '{payload,origin}' = 'source'
    )
);
