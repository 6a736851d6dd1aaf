"""Reads workloads. What is shown as running is running: without its process, it is pending."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Final

from sqlalchemy import exists, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import workloads as w
from contract.errors import NotFound, nearest
from contract.plans import Plan, PlanStage
from contract.runs import RunState
from contract.steps import ENGINE_QUEUE, INTAKE_QUEUE, RUNNER_QUEUE
from contract.text import Untrusted, typed_id
from contract.wording import workload_wording as wording
from domains.decisions.tables import decisions
from domains.workloads.tables import StageRow, WorkloadRow, stages, workloads
from domains.world.queries import absent_processes, is_held

VERIFY: Final = "verify"
_BULKY: Final = ("job", "briefing", "turns", "log", "patch")
_IS_OPEN: Final = workloads.c.ended_at.is_(None)
_IS_DRAFT: Final = workloads.c.base.is_(None)


@dataclass(frozen=True)
class Due:
    """A workload that should have a workflow."""

    workload: str
    cancelling: bool


async def find_workload(connection: AsyncConnection, workload: str) -> WorkloadRow:
    row = (await connection.execute(select(workloads).filter_by(id=typed_id(workload)))).first()
    if row is None:
        raise NotFound("No workload has that id.", "Look it up.", commands=["workload list"])
    return row


async def due_workloads(connection: AsyncConnection, at_once: int) -> list[Due]:
    """The oldest few, and any that take no runner's time."""
    waiting = select(workloads.c.id, workloads.c.cancelling, _IS_DRAFT).where(_IS_OPEN)
    rows = (await connection.execute(waiting.order_by(workloads.c.asked_at))).all()
    first = [workload for workload, _, is_draft in rows if not is_draft][:at_once]
    return [
        Due(workload, cancelling)
        for workload, cancelling, is_draft in rows
        if workload in first or cancelling or is_draft
    ]


async def open_workloads(connection: AsyncConnection) -> set[str]:
    return set(await connection.scalars(select(workloads.c.id).where(_IS_OPEN)))


async def any_asked_since(connection: AsyncConnection, since: datetime) -> bool:
    lately = exists().where(workloads.c.asked_at > since, ~_IS_DRAFT)
    return bool(await connection.scalar(select(lately)))


async def list_workloads(connection: AsyncConnection, limit: int) -> list[w.WorkloadSummary]:
    """Newest first."""
    listed = select(*(each for each in workloads.c if each.name != "plan")).where(~_IS_DRAFT)
    rows = await connection.execute(listed.order_by(workloads.c.asked_at.desc()).limit(limit))
    return [w.WorkloadSummary(**await _summary(connection, row)) for row in rows.all()]


async def read_workload(connection: AsyncConnection, workload: str) -> w.WorkloadView:
    row = await find_workload(connection, workload)
    plan, summary = Plan.model_validate(row.plan), await _summary(connection, row)
    its = select(*(each for each in stages.c if each.name not in _BULKY)).filter_by(workload=row.id)
    rows = (await connection.execute(its.order_by(stages.c.number))).all()
    is_idle = summary["state"] == "pending"
    views = [_stage(*each, is_idle=is_idle) for each in zip(plan.stages, rows, strict=False)]
    failures = [f"Stage {v.id!r} failed. {v.failure.unquoted}" for v in views if v.failure]
    last = rows[-1] if row.base else None
    failure = next(iter(failures), last and last.failure)
    decided = select(decisions.c.cost_micros).where(
        decisions.c.id.in_([r.decision for r in rows if r.decision])
    )
    return w.WorkloadView(
        **summary,
        network=row.network,
        cost_micros=row.spent_micros + sum(await connection.scalars(decided)),
        stages=views,
        files=(last and last.files) or (),
        has_patch=last is not None and last.files is not None,
        verifications=(last and last.verifications) or (),
        failure=failure if row.state == "failed" else None,
    )


async def read_patch(connection: AsyncConnection, workload: str) -> bytes | None:
    """For `git apply`, on the workload's base. None unless all its stages completed."""
    last = select(stages.c.patch).filter_by(workload=workload).order_by(stages.c.number.desc())
    patch: bytes | None = await connection.scalar(last.limit(1))
    return patch


async def read_stage_patch(connection: AsyncConnection, workload: str, stage: str) -> bytes:
    """What the stage itself changed, even if it then failed."""
    row = await find_workload(connection, workload)
    number = _names(row, stage).index(stage)
    its = select(stages.c.patch).filter_by(workload=row.id, number=number)
    return await connection.scalar(its) or b""


async def is_a_kept_patch(connection: AsyncConnection, content: bytes) -> bool:
    return bool(await connection.scalar(select(exists().where(stages.c.patch == content))))


async def read_logs(
    connection: AsyncConnection, workload: str, stage: str | None = None
) -> list[w.StageLog]:
    row = await find_workload(connection, workload)
    names = _names(row, stage)
    its = select(*stages.c["number", "log", "turns", "verifications"]).filter_by(workload=row.id)
    return [
        w.StageLog(stage=names[each.number], log=log)
        for each in await connection.execute(its.order_by(stages.c.number))
        if stage in (None, names[each.number]) and (log := _whole_log(each))
    ]


def verification_log(results: Sequence[w.Verification]) -> str:
    return "".join(
        f"$ {each.command.unquoted}\n{_line(each.log.unquoted)}(exit status {each.status})\n"
        for each in results
    )


def _names(row: WorkloadRow, wanted: str | None) -> list[str]:
    names = [*(each.id for each in Plan.model_validate(row.plan).stages), VERIFY]
    if wanted is not None and wanted not in names:
        guess = f"Did you mean {nearest(wanted, names)!r}?"
        raise NotFound(f"The workload has no stage {wanted[:70]!a}.", guess)
    return names


def _whole_log(row: StageRow) -> str:
    if row.verifications:
        return verification_log(list(map(w.Verification.model_validate, row.verifications)))
    turns = map(w.ImplementerTurn.model_validate, row.turns or ())
    return "".join(map(_told, turns)) or row.log or ""


def _told(turn: w.ImplementerTurn) -> str:
    subject = turn.path if turn.action in ("read", "edit", "write") else turn.text
    result = (turn.result or Untrusted("")).unquoted
    if turn.action is None:
        return f"{result}\n\n"
    if turn.action == "edit":
        sides = (("-", turn.text), ("+", turn.new_text))
        changed = (f"{sign} {line}" for sign, text in sides for line in text.unquoted.splitlines())
        result = "\n".join([*changed, result])
    return f"# {_line(turn.reason.unquoted)}> {turn.action} {subject.unquoted}\n{_line(result)}\n"


def _line(text: str) -> str:
    return text.removesuffix("\n") + "\n" if text else ""


def _stage(stage: PlanStage, row: StageRow, *, is_idle: bool) -> w.StageView:
    return w.StageView(
        id=stage.id,
        kind=stage.kind,
        needs=stage.needs,
        state="pending" if is_idle and row.state == "running" else row.state,
        started_at=row.started_at,
        ended_at=None if row.state in w.OPEN_STATES else row.moved_at,
        status=row.status,
        failure=row.failure,
        files=row.files or (),
        decision=row.decision,
    )


async def _summary(connection: AsyncConnection, row: WorkloadRow) -> dict[str, Any]:
    state, waiting = (row.state, None) if row.ended_at else await _as_it_is(connection, row)
    facts = {name: getattr(row, name) for name in ("id", "repository", "thought", "asked_at")}
    return facts | {
        "state": state,
        "base": row.base or "",
        "ended_at": row.ended_at,
        "waiting": waiting,
    }


async def _as_it_is(connection: AsyncConnection, row: WorkloadRow) -> tuple[RunState, str | None]:
    absent = await absent_processes(connection, ["engine", "runner"])
    if "engine" in absent:
        return "pending", wording.NO_ENGINE
    if row.cancelling:
        return row.state, wording.CANCELLING
    if await is_held(connection, ENGINE_QUEUE, INTAKE_QUEUE, RUNNER_QUEUE):
        return row.state, wording.HELD
    has_job = exists().where(stages.c.workload == row.id, stages.c.job.is_not(None))
    if "runner" in absent and await connection.scalar(select(has_job)):
        return "pending", wording.NO_RUNNER
    return row.state, wording.QUEUED if row.state == "pending" else None
