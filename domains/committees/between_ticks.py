"""What may change only between ticks: the roster, the parameters and the assessors' norms."""

from pathlib import Path
from typing import Final

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events
from contract.errors import InvalidRequest
from contract.parameters import Norms, Parameters
from domains.committees.tables import assessors
from domains.roster.agent_files import ReadFile
from domains.roster.loading import (
    CommittedRoster,
    load_roster,
    roster_to_load,
)
from domains.roster.queries import agent_names
from domains.thoughts.tables import thoughts
from domains.world.queries import is_between_ticks
from domains.world.tables import world
from mind.triage import estimate_norms
from substrate.db.database import Database
from substrate.db.log import Log, appending, happened
from substrate.encoder.norms import shipped_norms
from substrate.settings.registry import ENCODER

CALIBRATION_SAMPLE: Final = 2000
_CREATED: Final = "world"


async def prepare_world(
    database: Database, parameters: Parameters, repository: Path
) -> list[ReadFile]:
    """Founds the world if it is new. Returns the agent files that had to be left out."""
    async with roster_to_load(database, repository) as roster, appending(database) as log:
        if roster and not await happened(log.connection, _CREATED):
            await _found(log, parameters, roster)
        await cross_boundary(log, parameters, roster)
        roster_size = len(await agent_names(log.connection))
        if roster_size < parameters.committee.seats:
            raise InvalidRequest(
                f"A committee has {parameters.committee.seats} seats, "
                f"but the roster has only {roster_size} valid agents.",
                "Lower seats under [committee], or mend the roster.",
                commands=["agents validate"],
            )
    return [file for file in roster.files if file.problems] if roster else []


async def cross_boundary(log: Log, parameters: Parameters, roster: CommittedRoster | None) -> None:
    """Records new parameters and a new roster, unless a tick is open."""
    if not await is_between_ticks(log.connection):
        return
    if await log.connection.scalar(select(world.c.parameters)) != parameters.wire():
        await log.append(events.WorldConfigured(parameters=parameters))
    if roster:
        await load_roster(log, roster, parameters)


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


async def _found(log: Log, parameters: Parameters, roster: CommittedRoster) -> None:
    founders = sum(bool(file.agent) for file in roster.files)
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
