ALTER TABLE agents ADD abilities text[] NOT NULL DEFAULT '{}';

-- These are in the context's row, so that they are erased with it.
ALTER TABLE contexts ADD vectors bytea, ADD earlier jsonb, ADD outcome jsonb,
    ADD drawn boolean NOT NULL DEFAULT false;
GRANT UPDATE (documents, vectors, drawn) ON contexts TO human42_broker;
GRANT UPDATE (outcome) ON contexts TO human42_owner;
CREATE INDEX ON contexts (decision) WHERE outcome IS NOT NULL;
CREATE INDEX ON questions ((asked ->> 'follows')) WHERE asked ? 'follows';

CREATE TABLE libraries (
    name text PRIMARY KEY,
    path text NOT NULL,
    synced_at timestamptz,
    skipped jsonb
);

CREATE TABLE library_files (
    library text REFERENCES libraries,
    name text,
    stamp text NOT NULL,
    digest text NOT NULL,
    document jsonb NOT NULL,
    vectors bytea,
    PRIMARY KEY (library, name)
);
CREATE INDEX ON library_files (digest);

GRANT SELECT, INSERT, UPDATE, DELETE ON libraries, library_files TO human42_owner;
GRANT SELECT, UPDATE (synced_at, skipped) ON libraries TO human42_broker;
GRANT SELECT, INSERT, UPDATE, DELETE ON library_files TO human42_broker;

-- Quotations and the work of tools are as private as the files, even if the words are published.
CREATE OR REPLACE VIEW published_questions WITH (security_barrier) AS
SELECT decision, asked - 'libraries' - 'follows' AS asked,
    convened - 'context' - 'neededMicros' - 'tools' - 'absentTools' - 'findingsTokens' AS convened
FROM questions JOIN decisions ON id = decision WHERE published;

CREATE OR REPLACE VIEW published_acts WITH (security_barrier) AS
SELECT decision, step, round, seat, at, blocked, CASE
    WHEN words_published OR step = 'propose' THEN act
    WHEN step = 'score' AND act ? 'scores' THEN act || '{"rationale": "", "salt": ""}'
    WHEN step = 'score' THEN act
END AS act
FROM decision_acts JOIN decisions ON id = decision
WHERE published AND step IN ('propose', 'discuss', 'score', 'recommend');
