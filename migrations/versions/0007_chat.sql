-- Quiet hours hold every message but these.
ALTER TABLE messages ADD urgent boolean NOT NULL DEFAULT false;
UPDATE messages SET urgent = true WHERE kind = 'alert';
CREATE INDEX ON deliveries (channel) WHERE state = 'held';

-- The transaction that handles a message moves its words to a thought or a decision, where a
-- redaction reaches them. The row stays, so that a second delivery is known for one.
CREATE TABLE chat_inbox (
    platform text,
    key text,
    number bigint NOT NULL,
    kind text NOT NULL,
    room text NOT NULL,
    author text NOT NULL,
    from_owner boolean NOT NULL,
    direct boolean NOT NULL,
    message text NOT NULL,
    about text,
    thread text,
    sent_at timestamptz NOT NULL,
    words text,
    faults integer NOT NULL DEFAULT 0,
    handled_at timestamptz,
    PRIMARY KEY (platform, key),
    CHECK (handled_at IS NULL OR words IS NULL)
);
CREATE INDEX ON chat_inbox (number);
CREATE INDEX ON chat_inbox (platform, from_owner DESC, number) WHERE handled_at IS NULL;

-- It holds the substrate's own words only. Anyone else's are read as the message is sent.
CREATE TABLE chat_outbox (
    platform text,
    key text,
    number bigint NOT NULL,
    view text NOT NULL,
    words text NOT NULL,
    subject text,
    commit text,
    for_owner boolean NOT NULL,
    room text,
    reply_to text,
    thread text,
    at timestamptz NOT NULL,
    parts_sent integer NOT NULL DEFAULT 0,
    state text NOT NULL DEFAULT 'waiting',
    failure text,
    PRIMARY KEY (platform, key),
    CONSTRAINT private_views_go_to_the_owner CHECK (for_owner OR view IN ('words', 'verdict'))
);
CREATE INDEX ON chat_outbox (number);
CREATE INDEX ON chat_outbox (platform, number) WHERE state = 'waiting';

-- What a message at the platform is about, so that a reply or a reaction finds its subject.
CREATE TABLE chat_receipts (
    platform text,
    room text,
    message text,
    kind text NOT NULL,
    subject text NOT NULL,
    commit text,
    PRIMARY KEY (platform, room, message)
);

-- The log is public, so a person appears in it under an id that is drawn at random.
CREATE TABLE chat_senders (
    platform text,
    author text,
    sender text NOT NULL,
    PRIMARY KEY (platform, author)
);

CREATE TABLE chat_positions (
    platform text,
    name text,
    position text NOT NULL,
    PRIMARY KEY (platform, name)
);

CREATE UNLOGGED TABLE chat_connections (
    platform text PRIMARY KEY,
    state text NOT NULL,
    at timestamptz NOT NULL,
    failure text
);

GRANT SELECT, INSERT, UPDATE, DELETE
ON chat_inbox, chat_outbox, chat_receipts, chat_positions, chat_connections TO human42_broker;
GRANT SELECT ON chat_outbox, chat_connections TO human42_owner;

-- The broker takes this role for one transaction at a time, to do or show what chat has asked for.
-- The role between them inherits nothing, so the broker has none of its rights otherwise.
DO $$
DECLARE
    statement text;
BEGIN
    FOREACH statement IN ARRAY ARRAY[
        'CREATE ROLE human42_chat NOLOGIN',
        'CREATE ROLE human42_may_chat NOLOGIN NOINHERIT IN ROLE human42_chat ROLE human42_broker'
    ] LOOP
        BEGIN
            EXECUTE statement;
        EXCEPTION WHEN duplicate_object OR unique_violation THEN
            NULL;
        END;
    END LOOP;
END $$;

GRANT SELECT, UPDATE ON chat_inbox TO human42_chat;
GRANT SELECT, INSERT ON chat_outbox, chat_senders TO human42_chat;
GRANT SELECT, INSERT, UPDATE ON chat_receipts TO human42_chat;

-- It reads what the public does and the owner's decisions, and no sealed vote.
GRANT SELECT ON log_head, events, texts, presence, world, agents, assessors, model_states,
    suspensions, standings, thoughts, bans, ticks, committees, seats, remarks, spend, draws, fits,
    daydreams, incidents, tasks, decisions, questions, contexts, receipts, account_senders,
    balances, income, payments, orders, unstated_spending
TO human42_chat;
GRANT SELECT (place, seq, verified_at) ON copies TO human42_chat;
GRANT SELECT (decision, step, round, seat, at, act, blocked) ON decision_acts TO human42_chat;
CREATE POLICY chat_asks ON questions TO human42_chat USING (asker = 'owner');
CREATE POLICY chat_reads ON decision_acts FOR SELECT TO human42_chat
USING (EXISTS (SELECT FROM questions WHERE questions.decision = decision_acts.decision));

GRANT INSERT ON events, texts, receipts, thoughts, decisions, questions, contexts, incidents
TO human42_chat;
GRANT UPDATE ON thoughts, tasks TO human42_chat;
GRANT UPDATE (visibility) ON texts TO human42_chat;
GRANT UPDATE (until) ON incidents TO human42_chat;
CREATE POLICY chat_adds ON texts FOR INSERT TO human42_chat
WITH CHECK (origin IN ('owner', 'visitor') AND visibility = 'hidden');
-- The owner's reason for a rejection is published.
CREATE POLICY chat_reads ON texts FOR SELECT TO human42_chat USING (origin = 'owner');
CREATE POLICY chat_publishes ON texts FOR UPDATE TO human42_chat USING (origin = 'owner');
CREATE POLICY chat_decides ON tasks FOR UPDATE TO human42_chat USING (true);
-- One pause replaces another. Nothing here lifts a kill, or changes a cap.
CREATE POLICY chat_holds ON incidents FOR INSERT TO human42_chat WITH CHECK (true);
CREATE POLICY chat_replaces ON incidents FOR UPDATE TO human42_chat USING (kind = 'paused');
CREATE POLICY chat_appends ON events FOR INSERT TO human42_chat WITH CHECK (type IN (
    'thought.injected', 'thought.joined', 'idea.raised', 'decision.asked', 'mind.paused',
    'mind.killed', 'task.approved', 'task.rejected', 'proposal.accepted', 'proposal.declined'
));
