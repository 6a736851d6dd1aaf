"""Opens a tick, triages and seats by its rules, and closes it."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.ext.asyncio import AsyncConnection
from temporalio import activity
from temporalio.exceptions import ApplicationError

from contract import events, steps
from contract.parameters import RULES_VERSION, Parameters
from contract.steps import AgentRef, Allocation, Promotions, TickPlan, TickRef, TickResult, Triage
from domains.budget.queries import read_assignment, record_steps
from domains.committees.between_ticks import calibrate_assessors, cross_boundary
from domains.committees.pool import expired_since, read_tick_inputs
from domains.committees.queries import read_closed_ballots, read_committees, read_shared
from domains.roster.hooks import HookContext, prepare_hook, read_hook_context, validated_result
from domains.roster.queries import agent_names, read_members
from domains.thoughts.memory import MemoryIndex, first_remembered
from domains.world.queries import (
    LatestTick,
    absent_processes,
    is_held,
    latest_tick,
    read_parameters,
    read_roster_commit,
)
from mind import closing
from mind.agenda import TickInputs, attend, draw_agenda
from substrate.db.database import Database
from substrate.db.log import Log, appending


@dataclass(frozen=True)
class _Loaded:
    inputs: TickInputs
    hooks: HookContext


class TickActivities:
    def __init__(
        self, database: Database, configured: Parameters, repository: Path, site: str
    ) -> None:
        self._database = database
        self._configured = configured
        self._repository = repository
        self._site = site
        self._memory = MemoryIndex()
        self._loaded: _Loaded | None = None
        self._loading = asyncio.Lock()

    @activity.defn(name=steps.OPEN_TICK.name)
    async def open_tick(self, ref: TickRef) -> TickPlan:
        async with appending(self._database) as log:
            last = await latest_tick(log.connection)
            follows = last is None or last.verdicts is not None
            if follows and ref.tick == (last.opened.tick if last else 0) + 1:
                await cross_boundary(log, self._configured, self._repository)
                await _open(log, ref.tick, self._configured)
            tick = await _current(log.connection, ref.tick)
            agents = () if tick.triaged else await agent_names(log.connection)
        return TickPlan(triaging=tuple(agents), rounds=tick.opened.rounds)

    @activity.defn(name=steps.TRIAGE.name)
    async def triage(self, ref: AgentRef) -> Allocation:
        loaded = await self._load(ref.tick)
        natural = attend(loaded.inputs, ref.agent)
        if ref.agent not in loaded.hooks.hooked or not natural.places:
            return natural
        async with self._database.autocommit() as connection:
            job = await prepare_hook(connection, loaded.inputs, loaded.hooks, natural)
        return natural.model_copy(update={"hook": job})

    @activity.defn(name=steps.PROMOTE.name)
    async def promote(self, triage: Triage) -> Promotions:
        # No allocations means that an earlier run of this tick has already seated its committees.
        loaded = await self._load(triage.tick) if triage.allocations else None
        async with appending(self._database) as log:
            tick = await _current(log.connection, triage.tick)
            position = tick.opened.position
            if loaded and not tick.triaged:
                await self._seat(log, loaded.inputs, triage)
            return Promotions(
                committees=tuple(await read_committees(log.connection, triage.tick, self._site)),
                expired=tuple(await expired_since(log.connection, position, "pool_full")),
            )

    @activity.defn(name=steps.CLOSE_TICK.name)
    async def close_tick(self, ref: TickRef) -> TickResult:
        async with appending(self._database) as log:
            connection = log.connection
            tick = await _current(connection, ref.tick)
            if tick.verdicts is not None:
                return TickResult(tick=ref.tick, verdicts=tick.verdicts)
            closed = await read_closed_ballots(connection, ref.tick)
            members = await read_members(connection)
            shared = await read_shared(connection, closed)
            parameters = await read_parameters(connection)
            await log.extend(closing.close_tick(ref.tick, closed, members, shared, parameters))
            await cross_boundary(log, self._configured, self._repository)
        return TickResult(tick=ref.tick, verdicts=sum(each.votes is not None for each in closed))

    async def _seat(self, log: Log, inputs: TickInputs, triage: Triage) -> None:
        hooks = {
            each.agent: result
            for each in triage.allocations
            if each.agent in triage.hooked
            and (result := await validated_result(log.connection, each, triage.hooked[each.agent]))
        }
        withdrawn = await expired_since(
            log.connection, inputs.opened.position, "withdrawn", "redacted"
        )
        agenda = draw_agenda(inputs, triage.allocations, hooks, withdrawn)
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

    async def _load(self, tick: int) -> _Loaded:
        """Once per tick and worker, which leaves each agent's activity almost free."""
        async with self._loading:
            if self._loaded is None or self._loaded.inputs.opened.tick != tick:
                async with self._database.snapshot() as connection:
                    opened = (await _current(connection, tick)).opened
                    earlier = self._loaded.inputs if self._loaded else None
                    inputs = await read_tick_inputs(connection, opened, earlier)
                    no_runner = await absent_processes(connection, ["runner"])
                    idle = no_runner or await is_held(connection, steps.RUNNER_QUEUE)
                    hooks = HookContext({}, ()) if idle else await read_hook_context(connection)
                self._loaded = _Loaded(inputs, hooks)
            return self._loaded


async def _current(connection: AsyncConnection, tick: int) -> LatestTick:
    latest = await latest_tick(connection)
    if latest is None or latest.opened.tick != tick:
        raise ApplicationError(
            f"The log is not at tick {tick}.", type="StaleTick", non_retryable=True
        )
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
