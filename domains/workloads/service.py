"""Starts a workload, or the drafting of a plan, and cancels one."""

import asyncio
from collections.abc import Sequence
from typing import Final

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from contract.dollars import micros_of
from contract.errors import Conflict, NotFound, Unavailable
from contract.events import WorkloadAsked, WorkloadCancelled
from contract.plans import Plan, PlanStage
from contract.text import Untrusted
from contract.wording import workload_wording as wording
from contract.workloads import NewWorkload
from domains.thoughts.intake import thought_text
from domains.workloads.queries import find_workload
from domains.workloads.tables import stages, workloads
from domains.world.queries import read_parameters
from mind.lineage import unstaffed
from substrate.db.database import Database
from substrate.db.job_blobs import parts_of, put_parts
from substrate.db.log import Log, appending, now
from substrate.db.texts import new_id
from substrate.git.packs import Pack

_ID_CHARS: Final = 12


async def start(database: Database, new: NewWorkload, pack: Pack, *, key: str | None = None) -> str:
    """Returns its id. Started again under the same `key`, it is started once."""
    parts = parts_of(pack.content)
    archive = await asyncio.to_thread(lambda: list(map(sha256_hex, parts)))
    async with database.transaction() as connection:
        await _require_staff(connection, new.plan)
        workload = new_id(_ID_CHARS)
        if not await _add(connection, workload, new, key=key, base=pack.commit, archive=archive):
            earlier = select(workloads.c.id).where(workloads.c.key == (key or ""))
            if (found := await connection.scalar(earlier)) is None:
                raise NotFound("Its thought has been redacted.", "Nothing was started.")
            return str(found)
        rows = [{"workload": workload, "number": n} for n in range(len(new.plan.needs))]
        await connection.execute(stages.insert(), rows)
        await put_parts(connection, workload, workload, parts)
        await (await Log.lock(connection)).append(WorkloadAsked(workload=workload))
    return workload


async def start_draft(database: Database, goal: str, files: Sequence[str]) -> str:
    """A workload with no repository, whose one stage answers with a plan."""
    stage = PlanStage(id="draft", kind="infer", text=thought_text(goal, "goal", "goal"))
    new, workload = NewWorkload(plan=Plan(stages=[stage]), repository=""), new_id(_ID_CHARS)
    async with database.transaction() as connection:
        await _add(connection, workload, new, archive=[])
        first = {"workload": workload, "number": 0, "briefing": listing(files).unquoted}
        await connection.execute(stages.insert(), first)
        await (await Log.lock(connection)).append(WorkloadAsked(workload=workload))
    return workload


async def cancel(database: Database, workload: str) -> str:
    """Returns its id. It is cancelled once its jobs have stopped."""
    async with appending(database) as log:
        row = await find_workload(log.connection, workload)
        if row.ended_at and row.state != "cancelled":
            raise Conflict(f"The workload has already {row.state}.", "There is nothing to cancel.")
        if not (row.cancelling or row.ended_at):
            await log.connection.execute(
                workloads.update().filter_by(id=row.id).values(cancelling=True)
            )
            await log.append(WorkloadCancelled(workload=row.id))
    return row.id


async def remove(database: Database, workload: str) -> str:
    """Returns its id. Its plan, logs and patches go."""
    async with database.transaction() as connection:
        row = await find_workload(connection, workload)
        if not row.ended_at:
            cancelling = [f"workload cancel {row.id}"]
            raise Conflict("The workload has not ended.", "Cancel it first.", commands=cancelling)
        if row.thought:
            raise Conflict("The workload carries out a thought.", "Redact that to remove it.")
        await connection.execute(workloads.delete().filter_by(id=row.id))
    return row.id


def listing(files: Sequence[str]) -> Untrusted:
    """For a model, which may be shown only its beginning. So the top folder's files come first."""
    return Untrusted("\n".join(sorted(files, key=lambda name: name.count("/"))[:2000]))


async def _add(
    connection: AsyncConnection, workload: str, new: NewWorkload, **facts: object
) -> bool:
    row = insert(workloads).values(
        id=workload,
        thought=new.thought,
        repository=new.repository,
        plan=new.plan.wire(),
        network=new.network,
        seconds=new.seconds,
        purse_micros=None if new.max_cost_usd is None else micros_of(new.max_cost_usd),
        asked_at=now(),
        **facts,
    )
    return bool(await connection.scalar(row.on_conflict_do_nothing().returning(workloads.c.id)))


async def _require_staff(connection: AsyncConnection, plan: Plan) -> None:
    implements = any(stage.kind == "implement" for stage in plan.stages)
    if implements and "implementer" in unstaffed((await read_parameters(connection)).models):
        raise Unavailable(*wording.NO_IMPLEMENTER, commands=["models list"])
