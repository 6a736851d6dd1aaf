"""Opens a tick, triages and seats by its rules, and closes it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events
from contract.parameters import RULES_VERSION, Parameters
from contract.steps import (
    RUNNER_QUEUE,
    AgentRef,
    Allocation,
    Promotions,
    StaleTick,
    TickPlan,
    TickRef,
    TickResult,
    Triage,
)
from domains.budget.queries import read_assignment, record_steps
from domains.changes.grading import settle_grades
from domains.committees.between_ticks import calibrate_assessors, cross_boundary
from domains.committees.pool import expired_since
from domains.committees.queries import has_open_ballot, read_committees
from domains.committees.tables import ticks
from domains.roster.hooks import prepare_hook, validated_result
from domains.roster.loading import roster_to_load
from domains.roster.queries import agent_names
from domains.thoughts.memory import MemoryIndex, first_remembered
from domains.world.current_state import CurrentState
from domains.world.queries import (
    LatestTick,
    absent_processes,
    is_held,
    latest_tick,
    read_roster_commit,
)
from mind.agenda import TickInputs, draw_agenda
from mind.world_state import WorldState
from substrate.db.database import Database
from substrate.db.log import Log, appending
from substrate.settings.folders import Folders


class TickSteps:
    """The engine's steps of the Tick workflow."""

    def __init__(
        self, database: Database, configured: Parameters, folders: Folders, site: str
    ) -> None:
        self._database = database
        self._configured = configured
        self._repository = folders.roster
        self._site = site
        self._memory = MemoryIndex()
        self._world = CurrentState(database, folders.checkpoint)
        self._loaded: tuple[WorldState, TickInputs, bool] | None = None
        self._loading = asyncio.Lock()

    async def open_tick(self, ref: TickRef) -> TickPlan:
        async with self._between_ticks() as log:
            last = await latest_tick(log.connection)
            follows = last is None or last.verdicts is not None
            if follows and ref.tick == (last.opened.tick if last else 0) + 1:
                await _open(log, ref.tick, self._configured)
            tick = await _current(log.connection, ref.tick)
            agents = () if tick.triaged else await agent_names(log.connection)
        return TickPlan(triaging=tuple(agents), rounds=tick.opened.rounds)

    async def triage(self, ref: AgentRef) -> Allocation:
        world, inputs, runs_hooks = await self._load(ref.tick)
        natural = inputs.natural[ref.agent]
        if not (runs_hooks and natural.places and inputs.roster[ref.agent].hook):
            return natural
        async with self._database.autocommit() as connection:
            job = await prepare_hook(connection, world, inputs, natural)
        return natural.model_copy(update={"hook": job})

    async def promote(self, triage: Triage) -> Promotions:
        _, inputs, _ = await self._load(triage.tick)
        async with appending(self._database) as log:
            tick = await _current(log.connection, triage.tick)
            # No allocations means that an earlier run of this tick has seated its committees.
            if triage.allocations and not tick.triaged:
                await self._seat(log, inputs, triage)
            return Promotions(
                committees=tuple(await read_committees(log.connection, triage.tick, self._site)),
                expired=await expired_since(log.connection, tick.opened.position, "pool_full"),
            )

    async def close_tick(self, ref: TickRef) -> TickResult:
        await self._world.read()
        async with appending(self._database) as log:
            if (await _current(log.connection, ref.tick)).verdicts is None:
                if await has_open_ballot(log.connection, ref.tick):
                    raise LookupError(f"a ballot of tick {ref.tick} is still open")
                await log.extend((await self._world.read_on(log.connection)).closing_events())
        async with self._between_ticks() as log:
            verdicts = await log.connection.scalar(
                select(ticks.c.verdicts).filter_by(number=ref.tick)
            )
        return TickResult(tick=ref.tick, verdicts=verdicts)

    async def catch_up(self) -> None:
        """Gives effect to what has changed while no tick was due."""
        async with self._between_ticks() as log:
            await record_steps(log)

    @asynccontextmanager
    async def _between_ticks(self) -> AsyncIterator[Log]:
        """Whatever changed while a tick was open takes effect first, unless one is open now."""
        await settle_grades(self._database, self._world, self._repository)
        async with (
            roster_to_load(self._database, self._repository) as roster,
            appending(self._database) as log,
        ):
            await cross_boundary(log, self._configured, roster)
            yield log

    async def _seat(self, log: Log, inputs: TickInputs, triage: Triage) -> None:
        gone = (await self._world.read_on(log.connection)).gone_from(inputs)
        hooks = {
            each.agent: result
            for each in triage.allocations
            if each.agent in triage.hooked
            and (result := await validated_result(log.connection, each, triage.hooked[each.agent]))
        }
        agenda = draw_agenda(inputs, triage.allocations, hooks, gone)
        await log.append(agenda.triaged, key=f"tick/{triage.tick}/triaged")
        for seated in agenda.seated:
            akin = await self._memory.akin_to(log.connection, seated.thought)
            most = inputs.parameters.committee.recalled
            known = await first_remembered(
                log.connection, list(akin), most, decided=True, before_tick=triage.tick
            )
            recalled = tuple(each.thought for each in known)
            await log.append(seated.model_copy(update={"recalled": recalled}))
        if agenda.expired:
            await log.extend(agenda.expired)

    async def _load(self, tick: int) -> tuple[WorldState, TickInputs, bool]:
        """Also says whether hooks can run. Once per tick, so each agent's step is almost free."""
        async with self._loading:
            if self._loaded is None or self._loaded[1].opened.tick != tick:
                async with self._database.autocommit() as connection:
                    world = await self._world.read_on(connection)
                    no_runner = await absent_processes(connection, ["runner"])
                    idle = no_runner or await is_held(connection, RUNNER_QUEUE)
                    # The first reading can take seconds, and seating holds the log's lock.
                    await self._memory.catch_up(connection)
                if (inputs := self._world.inputs) is None or inputs.opened.tick != tick:
                    raise StaleTick(f"The log is not at tick {tick}.")
                self._loaded = world, inputs, not idle
            return self._loaded


async def _current(connection: AsyncConnection, tick: int) -> LatestTick:
    latest = await latest_tick(connection)
    if latest is None or latest.opened.tick != tick:
        raise StaleTick(f"The log is not at tick {tick}.")
    return latest


async def _open(log: Log, tick: int, parameters: Parameters) -> None:
    agents = await agent_names(log.connection)
    await calibrate_assessors(log, parameters.triage.recalibrate_after_ideas)
    budget = await record_steps(log)
    opened = events.TickOpened(
        tick=tick,
        position=log.seq,
        roster_commit=await read_roster_commit(log.connection),
        rules_version=RULES_VERSION,
        allowance_micros=budget.plan.allowance_micros,
        promotions=budget.plan.promotions,
        seats=budget.plan.seats,
        rounds=budget.plan.rounds,
        rung=budget.plan.rung,
        assignment=await read_assignment(log.connection, budget, agents),
    )
    await log.append(opened, key=f"tick/{tick}/opened")
