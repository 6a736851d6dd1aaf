"""What goes on in a simulated world. It orders the product's steps as the workflows would."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

from contract.decisions import NewDecision
from contract.steps import DecisionRef, IdeaRef, Turn, WaitingForModel
from contract.text import Untrusted
from domains.budget.packs import pack_old_calls
from domains.committees.ballots import vote_key
from domains.committees.remarks import turn_key
from domains.decisions.service import ask_as_owner
from domains.privacy.service import redact
from domains.thoughts.intake import Submission, submit_as_owner, thought_text
from domains.world.queries import latest_tick
from substrate.db.log import appending
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from tests.support.stepped_world import SteppedWorld, see_through
from tests.support.store import SITE

_OPEN_AT_ONCE = 3
_AUDIT_STEPS = 500


@dataclass
class _Steps:
    """One of a process's objects, each of whose methods is run as an activity."""

    retries: object
    processes: list
    name: str

    def __getattr__(self, method):
        def run(*given, **about):
            def work(parts):
                return getattr(getattr(parts, self.name), method)(*given)

            return self.retries.run(self.processes, work, **about)

        return run


@dataclass
class Work:
    scheduler: object
    chance: object
    retries: object
    provider: object
    audit: object
    clock: object
    engines: list
    brokers: list
    owners: list
    # By the id of a thought or a decision, its word.
    words: dict = field(default_factory=dict)
    _numbers: count = field(default_factory=count)
    _sat: list = field(default_factory=list)
    # The words whose redaction has ended.
    _gone: set = field(default_factory=set)
    _pooled: int = 0
    _looked_at: int = 0
    _ending: bool = False

    async def run(self, steps):
        """When the steps are used up the faults stop, and all that was begun has to end."""
        self._ticks = SteppedWorld(
            None,
            None,
            _Steps(self.retries, self.engines, "ticks"),
            _Steps(self.retries, self.brokers, "seats"),
        )
        paces = [(self._think, 0.2), (self._think, 0.2), (self._tick, 0.02), (self._decide, 10)]
        paces += [(self._spend, 6), (self._redact, 8), (self._tend, 4), (self._look, 0.1)]
        paces += [(self._pack, 5)]
        working = asyncio.gather(*(self._repeat(*each) for each in paces))
        while not working.done():
            await asyncio.wait([working], timeout=self.chance.uniform(0, 3))
            if self.scheduler.steps >= steps:
                self._ending, self.retries.faults.rate = True, 0
            self.clock.skip(timedelta(hours=self.chance.choice((0, 0, 1, 8, 24, 100))))
        await working
        await self.retries.finish()
        self.clock.skip(timedelta(hours=1))
        await self._tend()
        await self._archive()

    async def _repeat(self, work, pause_seconds):
        while not self._ending:
            await work()
            await asyncio.sleep(self.chance.expovariate(1 / pause_seconds))

    async def _think(self):
        if self._pooled >= _OPEN_AT_ONCE:
            return
        word = self._new_word()
        submission = Submission(thought_text(f"Plant {word} in every park"))

        async def submit(owner):
            async with appending(owner.database) as log:
                return (await submit_as_owner(log, submission, SITE)).id

        # Only the owner could tell whether to send it again. One that arrived unheard just waits.
        if thought := await self._once(submit):
            self.words[thought] = word
            await self._take_in("moderate", f"moderation/{thought}", thought)
            await self._take_in("assess", f"assessment/{thought}", thought)
            self._pooled += 1

    async def _take_in(self, step, key, thought):
        async def work(broker):
            # One that still waits for money when the run ends is left waiting.
            with suppress(*[WaitingForModel] * self._ending):
                await getattr(broker.intake, step)(IdeaRef(thought=thought))

        await self.retries.run(self.brokers, work, key=key)

    async def _tick(self):
        if not self._pooled:
            return
        seats = await self._ticks.convene()
        self._sat += (sitting := list(dict.fromkeys(seat.thought for seat in seats)))
        self._pooled = max(self._pooled - max(len(sitting), 1), 0)
        for number in range(await self.retries.run(self.engines, _rounds) if seats else 0):
            turns = [Turn(**seat.wire(), round=number + 1) for seat in seats]
            await asyncio.gather(*map(self._speak, turns), self._interfere(seats))
        await asyncio.gather(*map(self._vote, seats), self._interfere(seats))
        await self._ticks.close(seats)

    async def _speak(self, turn):
        await self._ticks.seat_steps.remark(
            turn, key=turn_key(turn), give_up=lambda broker: broker.seats.miss_turn(turn)
        )

    async def _vote(self, seat):
        acted = await self._ticks.seat_steps.vote(
            seat,
            key=vote_key(seat),
            seal=f"{seat.tick}/{seat.thought}",
            give_up=lambda broker: broker.seats.miss_vote(seat),
        )
        self.audit.told[seat.tick, seat.agent] = acted.act

    async def _decide(self):
        word = self._new_word()
        new = NewDecision(question=f"Shall we buy {word}?", options=["Now", "Later"], seats=3)

        async def ask(owner):
            return await ask_as_owner(owner.database, new, word)

        decision = await self.retries.run(self.owners, ask)
        self.words[decision] = word

        def decide(broker):
            return see_through(broker.decisions, DecisionRef(decision=decision))

        await self.retries.run(self.brokers, decide, seal=decision)

    async def _spend(self):
        """Many calls at once on a small sub-cap, which as work that has begun may fill it."""

        async def call(key):
            async def work(parts):
                with suppress(NoAnswer):
                    why = CallContext(key, "assessor", "judging", funding="begun")
                    await parts.broker.assess(why, Untrusted("Plant a tree."))

            await self.retries.run(self.brokers, work, key=key)

        keys = [f"spend/{next(self._numbers)}" for _ in range(self.chance.randint(2, 8))]
        await asyncio.gather(*map(call, keys))

    async def _interfere(self, seats):
        """Redacts, while seats act, their thought or one that they may be reminded of."""
        if seats and self.chance.random() < 0.35:
            await asyncio.sleep(self.chance.uniform(0, 0.2))
            await self._redact(self.chance.choice((self._sat[-1:], self._sat[-8:])))

    async def _redact(self, among=None):
        """By default, a thought or a decision that has just come in."""
        if not (among := [each for each in among or list(self.words)[-3:] if each in self.words]):
            return
        subject = self.chance.choice(among)
        self.provider.doomed.add(self.words[subject])
        await self.retries.run(self.owners, lambda p: redact(p.database, p.folders, subject))
        self.scheduler.note("redactions", subject)
        self._gone.add(self.words[subject])

    async def _tend(self):
        await self.retries.run(self.brokers, lambda parts: parts.broker.tend())

    async def _pack(self):
        packed = await self.retries.run(self.brokers, lambda parts: pack_old_calls(parts.database))
        self.scheduler.counts["calls packed"] += packed
        await asyncio.gather(self._archive(), self._redact_an_old_thought())

    async def _archive(self):
        gone = set(self._gone)
        await self.retries.run(self.brokers, lambda p: p.archive.run_round(), is_archiving=True)
        self.audit.look_in_the_archive(gone)

    async def _redact_an_old_thought(self):
        """Its calls may be in the archive, or on their way there."""
        old = [each for each in self._sat[:-3] if self.words.get(each) not in self._gone]
        if old and self.chance.random() < 0.5:
            await asyncio.sleep(self.chance.uniform(0, 0.1))
            await self._redact(old[:2])

    async def _look(self):
        if self.scheduler.steps >= self._looked_at + _AUDIT_STEPS:
            self._looked_at = self.scheduler.steps
            await self.scheduler.outside(self.audit.look, self.words)

    async def _once(self, work):
        tried = []

        async def first_time_only(parts):
            if not tried:
                tried.append(True)
                return await work(parts)

        return await self.retries.run(self.owners, first_time_only)

    def _new_word(self):
        return f"word{next(self._numbers):04}x"


async def _rounds(engine):
    async with engine.database.autocommit() as connection:
        return (await latest_tick(connection)).opened.rounds
