"""Runs a tick's steps by hand, for tests that must choose what happens between them."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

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
from domains.committees.seat_steps import SeatSteps
from domains.committees.tick_steps import TickSteps
from domains.decisions import service as decisions
from domains.decisions.queries import read_decision
from domains.decisions.steps import DecisionSteps
from domains.decisions.tools import RecordedTools
from domains.models.service import Broker
from domains.thoughts.intake_steps import IntakeSteps
from domains.thoughts.queries import read_thought
from substrate.settings import schema
from substrate.settings.registry import parameters
from tests.support.store import SITE, Store


async def see_through(steps, ref):
    """All that a decision's workflow would have done."""
    await steps.sit(ref)
    await steps.decide(ref)


@dataclass
class SteppedWorld:
    store: Store
    broker: Broker
    tick_steps: TickSteps
    seat_steps: SeatSteps
    tick: int = 0

    async def moderate(self, thought):
        intake = IntakeSteps(self.store.broker, self.broker, schema.Intake(), SITE)
        return await intake.moderate(IdeaRef(thought=thought))

    async def take_in(self, text):
        """Through the real moderation and assessment, which also remember it."""
        thought = await self.store.submit(text)
        await self.pool(thought)
        return thought

    async def pool(self, thought):
        intake = IntakeSteps(self.store.broker, self.broker, schema.Intake(), SITE)
        for step in (intake.moderate, intake.assess):
            await step(IdeaRef(thought=thought))

    async def decide(self, question, outside=None, **fields):
        deciding = DecisionSteps(self.store.broker, self.broker, outside=outside or RecordedTools())
        new = NewDecision(question=question, **fields)
        ref = DecisionRef(decision=await decisions.ask_as_owner(self.store.owner, new))
        await see_through(deciding, ref)
        async with self.store.owner.snapshot() as connection:
            return (await read_decision(connection, ref.decision, SITE)).wire()

    async def convene(self):
        """Opens the next tick, and returns the seats of all its committees."""
        self.tick += 1
        plan = await self.tick_steps.open_tick(TickRef(tick=self.tick))
        spent = [
            await self.tick_steps.triage(AgentRef(tick=self.tick, agent=a)) for a in plan.triaging
        ]
        promoted = await self.tick_steps.promote(Triage(tick=self.tick, allocations=spent))
        return [
            SeatRef(tick=self.tick, thought=committee.thought, agent=agent)
            for committee in promoted.committees
            for agent in committee.agents
        ]

    async def converse(self, seats, round_number):
        return [
            await self.seat_steps.remark(Turn(**seat.wire(), round=round_number)) for seat in seats
        ]

    async def close(self, seats):
        for thought in dict.fromkeys(seat.thought for seat in seats):
            await self.seat_steps.close_ballot(BallotRef(tick=self.tick, thought=thought))
        await self.tick_steps.close_tick(TickRef(tick=self.tick))

    async def run_tick(self, rounds=0):
        seats = await self.convene()
        for round_number in range(1, rounds + 1):
            await self.converse(seats, round_number)
        for seat in seats:
            await self.seat_steps.vote(seat)
        await self.close(seats)
        return seats

    async def read(self, thought):
        async with self.store.api.snapshot() as connection:
            return await read_thought(connection, thought, SITE)


@asynccontextmanager
async def stepped_world(store, settings, kinds=("region",)):
    await store.found(settings, kinds)
    async with Broker(store.broker, settings, store.folders) as broker:
        ticking = TickSteps(store.engine, parameters(settings), store.folders, SITE)
        yield SteppedWorld(store, broker, ticking, SeatSteps(store.broker, broker))
