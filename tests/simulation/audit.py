"""What must be true of a simulated world. It is read between two steps, while all stands still."""

import lzma
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import zip_longest

from sqlalchemy import text

from contract.chain import call_digest
from contract.errors import NotFound
from domains.budget.queries import read_books
from domains.decisions.queries import read_decision
from domains.operations.calls import read_calls
from domains.operations.snapshots.archive_files import read_members
from domains.operations.snapshots.archived_calls import read_archived_calls
from domains.operations.snapshots.places import Folder
from domains.operations.verify import verify
from domains.thoughts.queries import list_thoughts
from mind.replay_verifier import ReplayVerifier
from mind.world_state import WorldState
from substrate.db.log import EventFilter, now, read_events
from tests.simulation.provider import SEAL, WORD
from tests.support.store import SITE

# One query for the marked words in every column that the role may read, whatever the schema is.
_SEARCH = text(r"""
    SELECT string_agg(format(
        'SELECT %L, (regexp_matches(concat_ws('' '', %s), %L, ''g''))[1] FROM %I',
        relname, columns, '(word\d{4}x|seal\d{4}x)', relname
    ), ' UNION ') FROM (
        SELECT relname, string_agg(format(
            CASE atttypid WHEN 'bytea'::regtype THEN 'encode(%I, ''escape'')' ELSE '%I' END, attname
        ), ', ') AS columns
        FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
            JOIN pg_type ON pg_type.oid = atttypid
        WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v') AND attnum > 0
            AND typcategory IN ('S', 'U', 'A') AND has_column_privilege(attrelid, attnum, 'SELECT')
        GROUP BY relname
    ) AS readable
""")
_ALL = 10**6


class Audit:
    def __init__(self, store, caps, provider, counts):
        self._store, self._caps, self._provider, self._counts = store, caps, provider, counts
        # By tick and agent, what the workflow was told of its vote.
        self.told = {}
        self._events = []
        self._payloads = defaultdict(list)
        self._searches = {}
        self._archive = Folder(store.folders.archive)
        # By name, the marked words in each file that the archive has had. None ever changes.
        self._files = {}

    async def is_answered(self, key):
        found = "SELECT 1 FROM all_calls WHERE key = :key AND outcome = 'ok'"
        return bool(await self._store.sql(found, key=key))

    async def look(self, words, *, everywhere=False):
        """What holds at every moment."""
        self._counts["audits"] += 1
        await self._read_on()
        self._cap_holds()
        self._nothing_happened_twice()
        redacted = [each.thought for each in self._payloads["thought.redacted"]]
        redacted += [each.decision for each in self._payloads["decision.redacted"]]
        gone = {words[subject] for subject in redacted}
        opened = {f"{each.tick}/{each.thought}" for each in self._payloads["vote.revealed"]}
        opened |= {each.decision for each in self._payloads["decision.closed"]}
        sealed = {word for word, seal in self._provider.seals.items() if seal not in opened}
        for role in ("admin", "owner", "engine", "api"):
            found = await self._in_tables(role)
            if role == "owner":
                found |= await self._in_readers(list(words)[0 if everywhere else -4 :])
            back = sorted(each for each in found if each[1] in gone)
            assert not back, f"redacted words are there for the role {role}: {back}"
            early = sorted(each for each in found if each[1] in sealed and role != "admin")
            assert not early, f"the role {role} can read votes before their reveal: {early}"
            if role == "owner":
                kept = {word for _, word in found}
                assert kept >= set(words.values()) - gone, "words were lost that nobody redacted"
                self._counts["revealed votes seen"] = sum(map(bool, map(SEAL.match, kept)))
        assert sealed.isdisjoint(self._in_files()), "the archive holds a vote before its reveal"
        self._no_cost_was_early()

    def look_in_the_archive(self, gone):
        """What holds after a round of its upkeep, which began when those words were redacted."""
        assert not (left := gone & self._in_files()), f"redacted words are in the archive: {left}"
        self._counts["archived words redacted"] = len(gone & set().union(*self._files.values()))

    async def conclude(self, words):
        """What holds once all work has ended. Returns the hash at the head of the log."""
        await self.look(words, everywhere=True)
        self._every_ballot_ended()
        await self._ledger_balances()
        replay = ReplayVerifier(WorldState())
        for event in self._events:
            replay.follow(event.decoded(), event.seq)
        async with self._store.owner.snapshot() as connection:
            verified = await verify(connection, rebuild=True)
        for kind in ("vote.cast", "vote.revealed", "ballot.voided", "decision.closed"):
            self._counts[kind] = len(self._payloads[kind])
        self._counts["events"] = verified.events
        return verified.head

    async def _read_on(self):
        async with self._store.owner.autocommit() as connection:
            new = await read_events(connection, EventFilter(), after=len(self._events), limit=_ALL)
        self._events += new
        for event in new:
            self._payloads[event.type].append(event.decoded())

    def _spent(self):
        """By period and sub-cap: what the log has charged, and the cap on that."""
        spent, caps = Counter(), self._caps
        for call in self._payloads["call.recorded"]:
            day, month = f"{call.issued_at:%F}", f"{call.issued_at:%Y-%m}"
            spent[day, "all", caps.daily_micros or caps.monthly_micros] += call.cost_micros
            spent[month, "all", caps.monthly_micros] += call.cost_micros
            spent[month, call.sub_cap, caps.sub_cap_micros(call.sub_cap)] += call.cost_micros
        return spent

    def _cap_holds(self):
        spent = self._spent().items()
        passed = {key: micros for key, micros in spent if micros > key[-1]}
        assert not passed, f"a cap was passed: {passed}"
        self._counts["caps over 90% spent"] = sum(micros > 0.9 * key[-1] for key, micros in spent)

    def _nothing_happened_twice(self):
        def once(what, kinds, *fields):
            payloads = (each for kind in kinds for each in self._payloads[kind])
            counted = Counter(tuple(getattr(each, name) for name in fields) for each in payloads)
            twice = [key for key, times in counted.items() if times > 1]
            assert not twice, f"{what} twice: {twice}"

        once("a call was charged", ["call.recorded"], "call")
        once("a seat voted", ["vote.cast", "agent.blocked"], "tick", "agent")
        once("a seat spoke", ["remark.made", "remark.missed"], "tick", "round", "agent")
        once("a ballot ended", ["vote.revealed", "ballot.voided"], "tick", "thought")
        once("a decision ended", ["decision.closed"], "decision")
        once("a thought was assessed", ["thought.assessed"], "thought")

    def _no_cost_was_early(self):
        """A vote's cost hints at its length."""
        costed = set()
        for event in self._events:
            ballot = event.payload.get("tick"), event.payload.get("thought")
            if event.type == "call.recorded" and event.payload["purpose"] == "vote":
                costed.add(ballot)
            is_early = event.type == "vote.cast" and ballot in costed
            assert not is_early, f"a vote's cost was logged before the vote in event {event.seq}"
        assert costed <= self._ballots_ended(), "the cost of a sealed vote is in the log"

    def _ballots_ended(self):
        ends = self._payloads["vote.revealed"] + self._payloads["ballot.voided"]
        return {(each.tick, each.thought) for each in ends}

    def _every_ballot_ended(self):
        seated = {(each.tick, each.thought) for each in self._payloads["committee.seated"]}
        assert seated == self._ballots_ended(), "a ballot never ended"
        asked = {each.decision for each in self._payloads["decision.asked"]}
        ends = self._payloads["decision.closed"] + self._payloads["decision.redacted"]
        assert asked == {each.decision for each in ends}, "a decision never ended"
        voted = {seat for seat, act in self.told.items() if act == "voted"}
        cast = {(each.tick, each.agent) for each in self._payloads["vote.cast"]}
        assert voted == cast, f"the workflow and the log differ on who voted: {voted ^ cast}"

    async def _ledger_balances(self):
        logged = {each.call: each for each in self._payloads["call.recorded"]}
        keys = await self._every_call()
        assert keys.keys() == logged.keys(), "a call was lost, never settled or never logged"
        # Act by act, since what is charged in full for a lost call would hide a bill elsewhere.
        bills, charges = self._provider.bills, defaultdict(list)
        for name, call in logged.items():
            if call.cost_micros:
                charges[keys[name] if keys[name] in bills else None].append(call)
        for key in {*bills, *charges}:
            billed = sorted(bills.get(key, ()), reverse=True)
            charged = sorted((call.cost_micros for call in charges[key]), reverse=True)
            pairs = zip_longest(billed, charged, fillvalue=0)
            assert all(bill <= charge for bill, charge in pairs), f"{key} was billed, not charged"
            exact = [c.cost_micros for c in charges[key] if c.cost_micros != c.reserved_micros]
            assert Counter(exact) <= Counter(billed), f"{key} was charged what nobody billed"
        async with self._store.owner.autocommit() as connection:
            books = await read_books(connection, self._caps, at := now())
        spent = {key[:2]: micros for key, micros in self._spent().items()}
        assert sum(books.month_micros.values()) == spent.get((f"{at:%Y-%m}", "all"), 0)

    async def _every_call(self):
        """The key of each, by its id. Each is in one place, and whole unless it was redacted."""
        digests = {each.call: each.digest for each in self._payloads["call.recorded"]}
        async with self._store.owner.autocommit() as connection:
            damaged = set()
            archived = await read_archived_calls(connection, self._archive, digests, damaged)
        assert not damaged, f"files of the archive were lost: {damaged}"
        texts = {name for (name,) in await self._store.sql("SELECT id FROM texts")}
        for call in archived:
            is_whole = call_digest(call.salt, call.request, call.reply) == digests[call.id]
            assert is_whole == texts.issuperset(call.quotes), f"{call.id} is wrongly kept or erased"
        found = await self._store.sql("SELECT id, key FROM all_calls")
        keys = dict(found := [*found, *((call.id, call.key) for call in archived)])
        assert len(keys) == len(found), "a call is on record twice"
        self._counts["calls archived"] = len(archived)
        return keys

    def _in_files(self):
        names = self._archive.sizes().keys()
        for name in names - self._files.keys():
            members = read_members(self._archive, name).values()
            said = b"".join(map(lzma.decompress, members)).decode()
            self._files[name] = {*WORD.findall(said), *SEAL.findall(said)}
        return {word for name in names for word in self._files[name]}

    async def _in_tables(self, role):
        async with getattr(self._store, role).autocommit() as connection:
            if role not in self._searches:
                self._searches[role] = await connection.scalar(_SEARCH)
            return set(map(tuple, await connection.exec_driver_sql(self._searches[role])))

    async def _in_readers(self, subjects):
        """These also reach whatever is stored in a form that a search of the tables cannot read."""
        views = []
        async with self._store.owner.snapshot() as connection:
            page = await list_thoughts(
                connection, SITE, status=None, before=None, limit=len(subjects) + 1
            )
            views += page.thoughts
            for subject in subjects:
                with suppress(NotFound):
                    views += await read_calls(connection, self._store.folders.archive, subject)
                with suppress(NotFound):
                    views.append(await read_decision(connection, subject, SITE))
        shown = [(type(view).__name__, view.model_dump_json()) for view in views]
        return {(name, w) for name, said in shown for w in WORD.findall(said) + SEAL.findall(said)}
