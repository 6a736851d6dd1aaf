-- Where each form led, so that sending it again leads there too. A row with no answer is a form
-- that is still being acted on.
CREATE UNLOGGED TABLE form_answers (
    digest text PRIMARY KEY,
    headers jsonb,
    at timestamptz NOT NULL
);
CREATE INDEX ON form_answers (at);
GRANT SELECT, INSERT, UPDATE, DELETE ON form_answers TO human42_api;

-- Whether its sender has seen how the thought ended.
ALTER TABLE receipts ADD seen boolean NOT NULL DEFAULT true;
ALTER TABLE receipts ALTER seen SET DEFAULT false;
UPDATE receipts SET seen = false
WHERE thought IN (SELECT id FROM thoughts WHERE closed_seq IS NULL);
GRANT UPDATE (seen) ON receipts TO human42_api;

-- A sender may read their own words while those are hidden from everyone else.
CREATE FUNCTION sent_text(thought_id text, sender_id text) RETURNS text
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT body FROM texts JOIN thoughts ON text_id = texts.id
    WHERE thoughts.id = thought_id AND thoughts.origin = 'visitor'
        AND EXISTS (SELECT FROM receipts WHERE thought = thought_id AND sender = sender_id)
$$;
REVOKE ALL ON FUNCTION sent_text FROM PUBLIC;
GRANT EXECUTE ON FUNCTION sent_text TO human42_api;

-- Search. Each word also matches those that begin with it.
CREATE FUNCTION prefix_query(language regconfig, words text) RETURNS tsquery
LANGUAGE sql IMMUTABLE AS $$
    SELECT regexp_replace(
        -- A dash that stands alone is punctuation, and does not rule out the next word.
        websearch_to_tsquery(language, regexp_replace(words, '-+(\s|$)', ' ', 'g'))::text,
        '(?<!!)(''[^'' ]{3,}'')', '\1:*', 'g'
    )::tsquery
$$;

CREATE OR REPLACE FUNCTION thoughts_that_mention(words text) RETURNS SETOF text
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT thought FROM texts
    WHERE visibility = 'public' AND thought IS NOT NULL
      AND to_tsvector('english', body) @@ prefix_query('english', words)
$$;

CREATE OR REPLACE FUNCTION is_often_mentioned(words text) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    WITH found AS MATERIALIZED (
        SELECT FROM texts
        WHERE visibility = 'public' AND thought IS NOT NULL
          AND to_tsvector('english', body) @@ prefix_query('english', words)
    ) SELECT EXISTS (TABLE found OFFSET 1000)
$$;

CREATE OR REPLACE FUNCTION mentions(thought_id text, words text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    WITH its AS MATERIALIZED (
        SELECT body FROM texts WHERE visibility = 'public' AND thought = thought_id
    ) SELECT EXISTS (
        SELECT FROM its WHERE to_tsvector('english', body) @@ prefix_query('english', words)
    )
$$;

-- Unstemmed, for half-typed words, for those that English search drops and for other languages.
CREATE INDEX ON texts USING gin (to_tsvector('simple', body))
WHERE visibility = 'public' AND origin IN ('visitor', 'owner');

-- Thoughts whose own words match, with how well. Of each kind of match it weighs only the newest
-- thousand. Scripts that put no spaces between words are looked for letter by letter.
CREATE FUNCTION own_words_matches(words text) RETURNS TABLE (thought text, rank real)
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    WITH stemmed AS MATERIALIZED (
        SELECT id, thought FROM texts WHERE visibility = 'public' AND thought IS NOT NULL
          AND to_tsvector('english', body) @@ prefix_query('english', words)
    ), unstemmed AS MATERIALIZED (
        SELECT id, thought FROM texts WHERE visibility = 'public' AND origin IN ('visitor', 'owner')
          AND to_tsvector('simple', body) @@ prefix_query('simple', words)
    ), unspaced AS MATERIALIZED (
        SELECT texts.id, thought FROM thoughts JOIN texts ON texts.id = text_id
        WHERE words ~ '[\u0E00-\u0EFF\u3040-\u9FFF\U0001F300-\U0001FAFF]'
          AND visibility = 'public' AND strpos(body, words) > 0
    ), newest AS (
        SELECT text_id FROM (TABLE stemmed UNION TABLE unstemmed UNION TABLE unspaced) AS found
        JOIN thoughts ON (thoughts.id, text_id) = (found.thought, found.id)
        ORDER BY seq DESC LIMIT 1000
    )
    SELECT thought, (
        -- The phrase itself counts most, and more for the less that stands around it.
        CASE WHEN strpos(lower(body), lower(words)) > 0
            THEN 1 + length(words)::real / length(body) ELSE 0 END
        + ts_rank_cd(to_tsvector('english', body), prefix_query('english', words), 2 | 32)
    )::real
    FROM newest JOIN texts ON texts.id = text_id
$$;
