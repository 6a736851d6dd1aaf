CREATE TABLE workloads (
    id text PRIMARY KEY,
    key text UNIQUE,
    thought text,
    repository text NOT NULL,
    -- Null for one that only drafts a plan.
    base text,
    archive text[] NOT NULL,
    plan jsonb NOT NULL,
    network boolean NOT NULL,
    seconds integer,
    purse_micros bigint,
    spent_micros bigint NOT NULL DEFAULT 0,
    state text NOT NULL DEFAULT 'pending',
    cancelling boolean NOT NULL DEFAULT false,
    asked_at timestamptz NOT NULL,
    ended_at timestamptz
);
CREATE INDEX ON workloads (asked_at);
CREATE INDEX ON workloads (asked_at) WHERE ended_at IS NULL;
CREATE INDEX ON workloads (thought) WHERE thought IS NOT NULL;

-- The plan's stages by their places, and then the verification, which holds the whole patch.
CREATE TABLE workload_stages (
    workload text REFERENCES workloads ON DELETE CASCADE,
    number integer,
    version integer NOT NULL DEFAULT 0,
    state text NOT NULL DEFAULT 'pending',
    started_at timestamptz,
    moved_at timestamptz,
    job jsonb,
    losses integer NOT NULL DEFAULT 0,
    briefing text,
    turns jsonb,
    decision text,
    status integer,
    log text,
    failure text,
    patch bytea,
    files text[],
    verifications jsonb,
    PRIMARY KEY (workload, number)
);

-- Unlike `blobs`, these are private, and last for as long as their job does.
CREATE TABLE job_blobs (
    workload text REFERENCES workloads ON DELETE CASCADE,
    digest text,
    job text,
    content bytea NOT NULL,
    PRIMARY KEY (workload, digest, job)
);
ALTER TABLE job_blobs ALTER content SET STORAGE EXTERNAL;
CREATE INDEX ON job_blobs (job);

-- A workload that carries out a thought goes with that thought's words.
CREATE TRIGGER screen BEFORE INSERT ON workloads
FOR EACH ROW EXECUTE FUNCTION screen_row('thought');
CREATE FUNCTION erase_workloads() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    DELETE FROM workloads WHERE thought = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER erase_workloads AFTER INSERT ON erased
FOR EACH ROW WHEN (NEW.id = NEW.subject) EXECUTE FUNCTION erase_workloads();

GRANT SELECT, INSERT ON workloads, workload_stages TO human42_owner, human42_broker;
GRANT INSERT ON job_blobs TO human42_owner, human42_broker;
GRANT UPDATE (cancelling), DELETE ON workloads TO human42_owner;
GRANT UPDATE (spent_micros) ON workloads TO human42_broker;
GRANT UPDATE ON workload_stages TO human42_broker;
GRANT SELECT, UPDATE (state, ended_at) ON workloads TO human42_engine;
GRANT SELECT, UPDATE ON workload_stages TO human42_engine;
GRANT SELECT, INSERT, DELETE ON job_blobs TO human42_engine;
GRANT SELECT, INSERT ON job_blobs TO human42_gate;
-- For a plan's `decide` stages.
GRANT INSERT ON decisions, questions, contexts TO human42_broker;

CREATE POLICY owner_runs_workloads ON events FOR INSERT TO human42_owner
WITH CHECK (type IN ('workload.asked', 'workload.cancelled'));
CREATE POLICY broker_runs_workloads ON events FOR INSERT TO human42_broker
WITH CHECK (type IN ('workload.asked', 'decision.asked'));
CREATE POLICY engine_ends_workloads ON events FOR INSERT TO human42_engine
WITH CHECK (type IN ('workload.ended', 'canary.failed'));
