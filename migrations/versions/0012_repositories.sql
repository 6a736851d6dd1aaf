-- Rows go by a repository's address, so that a name which is given to another misleads nothing.
-- None holds anyone's words.

-- One for each time that a proposal is accepted for a repository.
CREATE TABLE pull_requests (
    thought text,
    attempt integer,
    repository text NOT NULL,
    address text NOT NULL,
    accepted_at timestamptz NOT NULL,
    state text NOT NULL CHECK (state IN ('waiting', 'working', 'open', 'failed', 'redacted')),
    base text,
    workload text,
    -- Set before its branch is pushed, so that what a crash leaves on the forge is looked for.
    pushed boolean NOT NULL DEFAULT false,
    pull integer,
    url text,
    refusals integer NOT NULL DEFAULT 0,
    reason text,
    detail text,
    PRIMARY KEY (thought, attempt)
);
CREATE UNIQUE INDEX ON pull_requests (thought, address) WHERE state IN ('waiting', 'working', 'open');

CREATE TABLE repository_reports (
    address text PRIMARY KEY,
    -- The day after the latest week whose digest is committed.
    digested date,
    incidents_since timestamptz
);

-- A row is made before its issue, as for the mirror.
CREATE TABLE incident_issues (
    address text,
    incident bigint,
    opened_at timestamptz NOT NULL,
    issue integer,
    closed boolean NOT NULL DEFAULT false,
    PRIMARY KEY (address, incident)
);

GRANT SELECT, INSERT ON pull_requests TO human42_owner;
GRANT SELECT, UPDATE ON pull_requests TO human42_broker;
GRANT SELECT, INSERT, UPDATE ON repository_reports, incident_issues TO human42_broker;

CREATE POLICY broker_opens_pull_requests ON events FOR INSERT TO human42_broker
WITH CHECK (type IN ('pull_request.opened', 'pull_request.failed'));
