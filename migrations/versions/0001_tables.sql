-- The log

CREATE TABLE log_head (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    seq bigint NOT NULL,
    hash text NOT NULL
);
INSERT INTO log_head (seq, hash) VALUES (0, '');

CREATE TABLE events (
    seq bigint PRIMARY KEY,
    type text NOT NULL,
    occurred_at timestamptz NOT NULL,
    thought text,
    agent text,
    key text UNIQUE,
    canonical bytea NOT NULL,
    hash text NOT NULL
);
CREATE INDEX ON events (type, seq);
CREATE INDEX ON events (occurred_at);
CREATE INDEX ON events (thought, seq) WHERE thought IS NOT NULL;
CREATE INDEX ON events (agent, seq) WHERE agent IS NOT NULL;

CREATE FUNCTION lock_head() RETURNS TABLE (seq bigint, hash text)
LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp
AS 'SELECT seq, hash FROM log_head FOR UPDATE';

-- The indexed columns come from the hashed bytes, so that no role can pass one type off as another.
CREATE FUNCTION extend_chain() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    event jsonb := convert_from(NEW.canonical, 'UTF8')::jsonb;
BEGIN
    NEW.seq := event ->> 'seq';
    NEW.type := event ->> 'type';
    NEW.occurred_at := event ->> 'occurredAt';
    NEW.thought := event #>> '{payload,thought}';
    NEW.agent := event #>> '{payload,agent}';
    UPDATE log_head SET seq = NEW.seq, hash = NEW.hash
    WHERE seq = NEW.seq - 1
      AND NEW.hash = encode(sha256(convert_to(hash, 'UTF8') || NEW.canonical), 'hex');
    IF NOT FOUND THEN
        RAISE EXCEPTION 'the event does not extend the chain';
    END IF;
    PERFORM pg_notify('events', NEW.type);
    RETURN NEW;
END $$;
CREATE TRIGGER extend_chain BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION extend_chain();

CREATE FUNCTION refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the log is append-only';
END $$;
CREATE TRIGGER refuse_rewrite BEFORE UPDATE OR DELETE OR TRUNCATE ON events
FOR EACH STATEMENT EXECUTE FUNCTION refuse_rewrite();

-- Beside the log

CREATE TABLE texts (
    id text PRIMARY KEY,
    thought text,
    origin text NOT NULL,
    visibility text NOT NULL CHECK (visibility IN ('hidden', 'public')),
    body text NOT NULL,
    salt text NOT NULL,
    quotes text[] NOT NULL
);
CREATE INDEX ON texts (thought);
CREATE INDEX ON texts USING gin (to_tsvector('english', body))
WHERE visibility = 'public' AND thought IS NOT NULL;

-- Row security keeps a query off the index above, so the search runs with its owner's rights.
CREATE FUNCTION thoughts_that_mention(words text) RETURNS SETOF text
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT thought FROM texts
    WHERE visibility = 'public' AND thought IS NOT NULL
      AND to_tsvector('english', body) @@ websearch_to_tsquery('english', words)
$$;

-- Materialised, so that the limit cannot tempt the planner off the index.
CREATE FUNCTION is_often_mentioned(words text) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    WITH found AS MATERIALIZED (
        SELECT FROM texts
        WHERE visibility = 'public' AND thought IS NOT NULL
          AND to_tsvector('english', body) @@ websearch_to_tsquery('english', words)
    ) SELECT EXISTS (TABLE found OFFSET 1000)
$$;

-- Materialised, so that it reads one thought's texts and not the index of all.
CREATE FUNCTION mentions(thought_id text, words text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    WITH its AS MATERIALIZED (
        SELECT body FROM texts WHERE visibility = 'public' AND thought = thought_id
    ) SELECT EXISTS (
        SELECT FROM its WHERE to_tsvector('english', body) @@ websearch_to_tsquery('english', words)
    )
$$;

-- A role may not update a row into one that it cannot read.
CREATE FUNCTION hide_withdrawn(thought_id text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    UPDATE texts SET visibility = 'hidden' WHERE thought = thought_id
    AND EXISTS (SELECT FROM events WHERE thought = thought_id AND type = 'thought.withdrawn');
END $$;

CREATE TABLE receipts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thought text NOT NULL,
    sender text NOT NULL,
    -- A keyed digest, cleared after 30 days.
    address text,
    tokenless boolean NOT NULL,
    origin text NOT NULL,
    fingerprint text NOT NULL,
    stated_kind text,
    idempotency_key text,
    joined boolean NOT NULL,
    received_at timestamptz NOT NULL,
    UNIQUE (sender, idempotency_key)
);
CREATE INDEX ON receipts (fingerprint);
CREATE INDEX ON receipts (sender, received_at);
CREATE INDEX ON receipts (received_at) WHERE origin = 'visitor';
CREATE INDEX ON receipts (address, received_at) WHERE address IS NOT NULL;
CREATE INDEX ON receipts (thought);

CREATE TABLE presence (
    process text PRIMARY KEY,
    seen_at timestamptz NOT NULL
);

-- Content by its digest. One that no event names is needed only for a while.
CREATE TABLE blobs (
    digest text PRIMARY KEY CHECK (digest = encode(sha256(content), 'hex')),
    content bytea NOT NULL,
    kept_until timestamptz
);
CREATE INDEX ON blobs (kept_until) WHERE kept_until IS NOT NULL;

CREATE TABLE memories (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    thought text NOT NULL UNIQUE,
    vector bytea NOT NULL
);

-- The broker's alone

CREATE TABLE calls (
    id text PRIMARY KEY,
    key text NOT NULL,
    purpose text NOT NULL,
    role text NOT NULL,
    sub_cap text NOT NULL,
    model text NOT NULL,
    provider text NOT NULL,
    thought text,
    tick integer,
    agent text,
    decision text,
    purse text,
    quotes text[] NOT NULL,
    request text NOT NULL,
    reply text,
    salt text NOT NULL,
    day date NOT NULL,
    reserved_micros bigint NOT NULL CHECK (reserved_micros >= 0),
    cost_micros bigint CHECK (cost_micros >= 0),
    outcome text,
    issued_at timestamptz NOT NULL,
    deadline timestamptz NOT NULL,
    returned_at timestamptz,
    sealed boolean NOT NULL,
    -- Until then the call holds its money here, and from then on in `spend`.
    logged boolean NOT NULL DEFAULT false
);
CREATE INDEX ON calls (key) WHERE outcome = 'ok';
CREATE INDEX ON calls (day) WHERE NOT logged;
CREATE INDEX ON calls (issued_at);
CREATE INDEX ON calls (thought);
CREATE INDEX ON calls (purse) WHERE purse IS NOT NULL;

CREATE TABLE ballots (
    tick integer,
    thought text,
    closed boolean NOT NULL DEFAULT false,
    PRIMARY KEY (tick, thought)
);

CREATE TABLE sealed_votes (
    tick integer,
    thought text,
    agent text,
    model text NOT NULL,
    stance integer NOT NULL CHECK (stance BETWEEN -10 AND 10),
    forecast integer CHECK (forecast BETWEEN -10 AND 10),
    rationale text NOT NULL,
    rationale_salt text NOT NULL,
    quotes text[] NOT NULL,
    salt text NOT NULL,
    PRIMARY KEY (tick, thought, agent),
    FOREIGN KEY (tick, thought) REFERENCES ballots
);

-- Projections

CREATE TABLE world (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    created_at timestamptz NOT NULL,
    standing_supply bigint NOT NULL,
    parameters jsonb,
    roster_commit text,
    attested_commit text,
    contract_version integer,
    framings jsonb NOT NULL DEFAULT '{}',
    revive text[] NOT NULL DEFAULT '{}',
    rung text NOT NULL DEFAULT 'full'
);

CREATE TABLE agents (
    name text PRIMARY KEY,
    kind text NOT NULL,
    hue integer NOT NULL,
    weights jsonb NOT NULL,
    description_id text NOT NULL,
    persona_id text NOT NULL,
    author_id text,
    hook text,
    digest text NOT NULL,
    standing bigint NOT NULL CHECK (standing >= 0),
    low_since integer,
    status text NOT NULL DEFAULT 'active',
    reason text,
    memory text,
    faults integer NOT NULL DEFAULT 0,
    hooked_tick integer NOT NULL DEFAULT 0
);

CREATE TABLE standings (
    agent text,
    seq bigint,
    at timestamptz NOT NULL,
    standing bigint NOT NULL,
    PRIMARY KEY (agent, seq)
);

CREATE TABLE pairs (
    one text,
    other text,
    shared jsonb NOT NULL,
    PRIMARY KEY (one, other)
);

CREATE TABLE daydreams (
    seq bigint PRIMARY KEY,
    at timestamptz NOT NULL
);

CREATE TABLE assessors (
    name text PRIMARY KEY,
    assessed integer NOT NULL DEFAULT 0,
    norms jsonb,
    calibrated_after integer
);

CREATE TABLE model_states (
    name text PRIMARY KEY,
    state text NOT NULL,
    reason text,
    since timestamptz NOT NULL
);

CREATE TABLE suspensions (
    provider text PRIMARY KEY,
    since timestamptz NOT NULL
);

CREATE TABLE thoughts (
    id text PRIMARY KEY,
    seq bigint NOT NULL UNIQUE,
    opened_seq bigint NOT NULL,
    changed_seq bigint NOT NULL,
    origin text NOT NULL,
    sender text NOT NULL,
    text_id text NOT NULL,
    stage text NOT NULL,
    kind text,
    received_at timestamptz NOT NULL,
    joined integer NOT NULL DEFAULT 0,
    prohibited text,
    strike boolean NOT NULL DEFAULT false,
    assessor text,
    features jsonb,
    pooled_seq bigint,
    eligible_tick integer NOT NULL DEFAULT 0,
    expiry text,
    closed_seq bigint,
    closed_at timestamptz,
    cost_micros bigint NOT NULL DEFAULT 0
);
CREATE INDEX ON thoughts (stage, seq);
CREATE INDEX ON thoughts (closed_seq);
CREATE INDEX ON thoughts (changed_seq);
CREATE INDEX ON thoughts (sender) WHERE closed_seq IS NULL;
CREATE INDEX ON thoughts (closed_at) WHERE strike;
CREATE INDEX ON thoughts (pooled_seq);

CREATE TABLE bans (
    sender text PRIMARY KEY,
    seq bigint NOT NULL,
    since timestamptz NOT NULL,
    until timestamptz
);

CREATE TABLE ticks (
    number integer PRIMARY KEY,
    opened jsonb NOT NULL,
    opened_at timestamptz NOT NULL,
    triaged boolean NOT NULL DEFAULT false,
    verdicts integer,
    completed_at timestamptz
);

CREATE TABLE committees (
    tick integer,
    thought text,
    promotion integer NOT NULL UNIQUE,
    sender text NOT NULL,
    seated_at timestamptz NOT NULL,
    attention jsonb NOT NULL,
    recalled text[] NOT NULL,
    payments jsonb NOT NULL DEFAULT '{}',
    revealed jsonb,
    voided jsonb,
    verdict jsonb,
    closed_at timestamptz,
    PRIMARY KEY (tick, thought)
);
CREATE INDEX ON committees (thought);
CREATE INDEX ON committees (sender, promotion);

CREATE TABLE seats (
    tick integer,
    thought text,
    agent text,
    place integer NOT NULL,
    model text NOT NULL,
    score_milli integer NOT NULL,
    voted_seq bigint,
    voted_at timestamptz,
    commitment text,
    blocked text,
    blocked_at timestamptz,
    PRIMARY KEY (thought, tick, agent)
);
CREATE INDEX ON seats (agent, tick);

CREATE TABLE remarks (
    seq bigint PRIMARY KEY,
    tick integer NOT NULL,
    thought text NOT NULL,
    agent text NOT NULL,
    round integer NOT NULL,
    move text NOT NULL,
    addressee text,
    text_id text,
    made_at timestamptz NOT NULL,
    UNIQUE (thought, tick, agent, round)
);

CREATE TABLE spend (
    day date,
    sub_cap text,
    role text,
    provider text,
    model text,
    calls bigint NOT NULL,
    micros bigint NOT NULL,
    PRIMARY KEY (day, sub_cap, role, provider, model)
);

CREATE TABLE draws (
    sub_cap text PRIMARY KEY,
    micros bigint NOT NULL,
    at timestamptz NOT NULL
);

CREATE TABLE fits (
    agent text,
    model text,
    votes bigint NOT NULL,
    scores bigint NOT NULL,
    stances bigint NOT NULL,
    squared_scores bigint NOT NULL,
    squared_stances bigint NOT NULL,
    products bigint NOT NULL,
    gaps bigint NOT NULL,
    PRIMARY KEY (agent, model)
);
