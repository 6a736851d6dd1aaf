"""What may change only between ticks: the roster, the parameters and the assessors' norms."""

import asyncio
from pathlib import Path
from typing import Final

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events
from contract.errors import InvalidRequest
from contract.parameters import Norms, Parameters
from domains.changes.grading import settle_grades
from domains.committees.tables import assessors
from domains.roster.agent_files import ReadFile, read_tree_agents
from domains.roster.loading import load_roster, read_attested_commit, roster_is_stale
from domains.roster.queries import agent_names
from domains.roster.repository import found_repository
from domains.thoughts.tables import thoughts
from domains.world.queries import latest_tick
from domains.world.tables import world
from mind.triage import estimate_norms
from substrate.db.log import Log, happened
from substrate.encoder.norms import shipped_norms
from substrate.git.trees import read_tree
from substrate.settings.registry import ENCODER

CALIBRATION_SAMPLE: Final = 2000
_CREATED: Final = "world"


async def prepare_world(log: Log, parameters: Parameters, repository: Path) -> list[ReadFile]:
    """Founds the world if it is new. Returns the agent files that had to be left out."""
    left_out: list[ReadFile] = []
    if not await happened(log.connection, _CREATED):
        left_out = await _found(log, parameters, repository)
    tick = await latest_tick(log.connection)
    if tick is None or tick.verdicts is not None:
        left_out += await cross_boundary(log, parameters, repository)
    roster_size = len(await agent_names(log.connection))
    if roster_size < parameters.committee.seats:
        raise InvalidRequest(
            f"A committee has {parameters.committee.seats} seats, "
            f"but the roster has only {roster_size} valid agents.",
            "Lower seats under [committee], or mend the roster.",
            commands=["agents validate"],
        )
    return left_out


async def cross_boundary(log: Log, parameters: Parameters, repository: Path) -> list[ReadFile]:
    """Whatever changed while a tick was open takes effect now."""
    if await log.connection.scalar(select(world.c.parameters)) != parameters.wire():
        await log.append(events.WorldConfigured(parameters=parameters))
    await settle_grades(log, repository)
    if not await roster_is_stale(log.connection):
        return []
    return await load_roster(
        log, repository, await read_attested_commit(log.connection), parameters
    )


async def read_norms(connection: AsyncConnection, assessor: str) -> Norms:
    known = await connection.scalar(select(assessors.c.norms).where(assessors.c.name == assessor))
    return (
        Norms.model_validate(known)
        if known
        else shipped_norms(for_encoder=assessor == ENCODER.name)
    )


async def calibrate_assessors(log: Log, after_ideas: int) -> None:
    """A new assessor gets the shipped norms; they are re-estimated each time its ideas double."""
    for row in (await log.connection.execute(select(assessors).order_by(assessors.c.name))).all():
        if row.assessed >= max(after_ideas, 2 * (row.calibrated_after or 0)):
            recent = await log.connection.scalars(
                select(thoughts.c.features)
                .where(thoughts.c.assessor == row.name)
                .order_by(thoughts.c.seq.desc())
                .limit(CALIBRATION_SAMPLE)
            )
            norms, ideas = estimate_norms(recent.all()), row.assessed
        elif row.norms is None:
            norms, ideas = shipped_norms(for_encoder=row.name == ENCODER.name), 0
        else:
            continue
        await log.append(
            events.AssessorCalibrated(assessor=row.name, norms=norms, ideas_assessed=ideas)
        )


async def _found(log: Log, parameters: Parameters, repository: Path) -> list[ReadFile]:
    commit = await asyncio.to_thread(found_repository, repository)
    founders = sum(bool(file.agent) for file in read_tree_agents(read_tree(repository, commit)))
    standing = parameters.standing
    if founders * standing.initial > standing.supply:
        raise InvalidRequest(
            f"{founders} agents need more standing than the supply of {standing.supply:,}.",
            "Raise supply under [standing].",
        )
    if founders > parameters.roster.most:
        raise InvalidRequest(
            f"There are {founders} agents, and a roster holds {parameters.roster.most}.",
            "Remove some, or raise most under [roster].",
        )
    await log.append(events.WorldCreated(standing_supply=standing.supply), key=_CREATED)
    return await load_roster(log, repository, commit, parameters)
