-- What a change would alter, if not the agents.
ALTER TABLE thoughts ADD about text;

-- How visitors answered the question about what they saw. No answer has a row or a time of its own.
CREATE TABLE answer_tallies (
    renderer text PRIMARY KEY,
    correct bigint NOT NULL DEFAULT 0,
    wrong bigint NOT NULL DEFAULT 0,
    unsure bigint NOT NULL DEFAULT 0
);

-- How many answers came from each bucket, which a great many addresses share. It is unlogged so that
-- no snapshot holds it, since two snapshots would show which bucket moved with which tally.
CREATE UNLOGGED TABLE answer_quotas (
    renderer text,
    bucket integer,
    used integer NOT NULL,
    PRIMARY KEY (renderer, bucket)
);

GRANT SELECT, INSERT, UPDATE ON answer_tallies, answer_quotas TO human42_api;
GRANT SELECT ON answer_tallies TO human42_engine, human42_owner;
