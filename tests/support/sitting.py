"""Runs a tick's activities by hand, for tests that must choose what happens between them."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

from temporalio.testing import ActivityEnvironment

from activities.committees import CommitteeActivities
from activities.decisions import DecisionActivities
from activities.intake import IntakeActivities
from activities.tick import TickActivities
from contract.decisions import NewDecision
from contract.steps import (
    AgentRef,
    BallotRef,
    DecisionRef,
    IdeaRef,
    SeatRef,
    TickRef,
    Triage,
    Turn,
)
from domains.decisions import service as decisions
from domains.decisions.queries import read_decision
from domains.models.service import Broker
from domains.thoughts.queries import read_thought
from substrate.db.log import appending
from substrate.settings import schema
from substrate.settings.registry import parameters
from tests.support.store import SITE, Store


@dataclass
class Chamber:
    store: Store
    broker: Broker
    ticking: TickActivities
    sitting: CommitteeActivities
    tick: int = 0

    async def moderate(self, thought):
        intake = IntakeActivities(self.store.broker, self.broker, schema.Intake(), SITE)
        return await ActivityEnvironment().run(intake.moderate, IdeaRef(thought=thought))

    async def take_in(self, text):
        """Through the real moderation and assessment, which also remember it."""
        thought = await self.store.submit(text)
        await self.pool(thought)
        return thought

    async def pool(self, thought):
        intake = IntakeActivities(self.store.broker, self.broker, schema.Intake(), SITE)
        for step in (intake.moderate, intake.assess):
            await ActivityEnvironment().run(step, IdeaRef(thought=thought))

    async def decide(self, question, **fields):
        deciding = DecisionActivities(self.store.broker, self.broker)
        async with appending(self.store.owner) as log:
            ref = DecisionRef(
                decision=await decisions.ask(log, NewDecision(question=question, **fields))
            )
        await deciding.see_through(ref)
        async with self.store.owner.snapshot() as connection:
            return (await read_decision(connection, ref.decision, SITE)).wire()

    async def convene(self):
        """Opens the next tick, and returns the seats of all its committees."""
        self.tick += 1
        plan = await self.ticking.open_tick(TickRef(tick=self.tick))
        spent = [
            await self.ticking.triage(AgentRef(tick=self.tick, agent=a)) for a in plan.triaging
        ]
        promoted = await self.ticking.promote(Triage(tick=self.tick, allocations=spent))
        return [
            SeatRef(tick=self.tick, thought=committee.thought, agent=agent)
            for committee in promoted.committees
            for agent in committee.agents
        ]

    async def converse(self, seats, round_number):
        return [
            await self.sitting.remark(Turn(**seat.wire(), round=round_number)) for seat in seats
        ]

    async def close(self, seats):
        for thought in dict.fromkeys(seat.thought for seat in seats):
            await self.sitting.close_ballot(BallotRef(tick=self.tick, thought=thought))
        await self.ticking.close_tick(TickRef(tick=self.tick))

    async def run_tick(self):
        seats = await self.convene()
        for seat in seats:
            await self.sitting.vote(seat)
        await self.close(seats)
        return seats

    async def read(self, thought):
        async with self.store.api.snapshot() as connection:
            return await read_thought(connection, thought, SITE)


@asynccontextmanager
async def chamber(store, settings, kinds=("region",)):
    await store.found(settings, kinds)
    async with Broker(store.broker, settings, store.folders) as broker:
        ticking = TickActivities(store.engine, parameters(settings), store.folders.roster, SITE)
        yield Chamber(store, broker, ticking, CommitteeActivities(store.broker, broker))
