-- Whether its remarks, reasons and recommendation were published along with its scores.
ALTER TABLE decisions ADD words_published boolean NOT NULL DEFAULT false;
UPDATE decisions SET words_published = published WHERE published;

-- The outage that it is waiting out, and when it will give up.
ALTER TABLE questions ADD waiting_for text, ADD waiting_until timestamptz;
GRANT UPDATE (waiting_for, waiting_until) ON questions TO human42_broker;

-- The public reads a published decision only through these, which leave out what stays private.
DROP POLICY published ON questions;
DROP POLICY published ON decision_acts;

CREATE VIEW published_questions WITH (security_barrier) AS
SELECT decision, asked, convened - 'context' - 'neededMicros' AS convened
FROM questions JOIN decisions ON id = decision WHERE published;

CREATE VIEW published_acts WITH (security_barrier) AS
SELECT decision, step, round, seat, at, blocked, CASE
    WHEN words_published OR step = 'propose' THEN act
    WHEN step = 'score' AND act ? 'scores' THEN act || '{"rationale": "", "salt": ""}'
    WHEN step = 'score' THEN act
END AS act
FROM decision_acts JOIN decisions ON id = decision WHERE published;

GRANT SELECT ON published_questions, published_acts TO human42_api, human42_owner;

-- A retry forgets the failures, and keeps every act that was made.
GRANT DELETE ON decision_acts TO human42_owner;
GRANT UPDATE (convened, waiting_for, waiting_until) ON questions TO human42_owner;
CREATE POLICY owner_retries ON events FOR INSERT TO human42_owner
WITH CHECK (type = 'decision.reopened');
