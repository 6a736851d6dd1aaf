"""The owner's side of self-change. Each decision is an event, and merging reads only the log."""

import asyncio
from pathlib import Path
from typing import Final

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.errors import Conflict, InvalidRequest, NotFound
from contract.steps import SIGNALLED_MAX_CHARS, OwnersSignal
from contract.tasks import UNMERGED_STAGES, IgnoredBecause
from contract.text import Untrusted, cleaned, typed_id
from contract.wording import task_wording
from domains.changes.queries import keep, read_circumstances, read_task
from domains.changes.tables import approval_codes, tasks
from domains.changes.views import PROPOSAL_LIFE, has_lapsed
from domains.roster.loading import read_attested_commit
from domains.thoughts.tables import thoughts
from mind.tasks import Task, is_outdated
from substrate.db.database import Database
from substrate.db.log import Log, append_once, appending, now
from substrate.db.texts import keep_text, new_id, publish_text
from substrate.git.patches import Forbidden, edits_of_diff, packed

SHOWN_MAX: Final = 50


async def count_waiting(connection: AsyncConnection) -> tuple[int, int]:
    """The patches, and the proposals, that wait for the owner."""
    proposed = (tasks.c.stage == "queued") & (tasks.c.changed_at > now() - PROPOSAL_LIFE)
    offered = tasks.c.stage == "awaiting_approval"
    counts = select(func.count().filter(offered), func.count().filter(proposed))
    patches, proposals = (await connection.execute(counts.where(offered | proposed))).one()
    return patches, proposals


async def current_code(connection: AsyncConnection, thought: str) -> str:
    latest = (
        select(approval_codes.c.code)
        .filter_by(thought=thought)
        .order_by(approval_codes.c.offer_seq.desc())
    )
    return await connection.scalar(latest.limit(1)) or ""


async def offer(log: Log, task: Task) -> None:
    await log.append(task.event(e.TaskOffered, commit=task.latest(e.TaskChecked).commit))
    await log.connection.execute(
        approval_codes.insert().values(code=new_id(20), thought=task.thought, offer_seq=log.seq)
    )


async def approve(log: Log, thought: str, commit: str = "") -> Task:
    """`commit` is the start of the one that the owner has read. Returns the task as it was."""
    task = await _task_of(log.connection, thought)
    read = commit.strip().lower()
    if read and task.kind == "proposal":
        raise InvalidRequest("That is a proposal, which has no commit.", "Check the id.")
    if task.stage == "queued":
        await log.append(task.event(e.ProposalAccepted))
    elif task.stage == "awaiting_approval":
        offered = task.latest(e.TaskOffered).commit
        outdated = is_outdated(task, await read_circumstances(log.connection))
        if outdated or not offered.startswith(read):
            raise _changed()
        await log.append(task.event(e.TaskApproved, commit=offered, via="owner"))
    elif not _is_approved(task):
        raise _not_now(task, "approved")
    elif (approved := task.last(e.TaskApproved)) and not approved.commit.startswith(read):
        raise Conflict(
            f"It has been approved already, as another commit: {approved.commit[:12]}.",
            "Read what was approved.",
            commands=[f"show {task.thought}"],
        )
    return task


async def reject(log: Log, thought: str, reason: str, commit: str = "") -> Task:
    """Given the `commit` that the owner has read, it rejects no other."""
    task = await _task_of(log.connection, thought)
    if len(reason) > SIGNALLED_MAX_CHARS:
        raise InvalidRequest(
            f"The reason is over {SIGNALLED_MAX_CHARS} characters.", "Shorten it.", field="reason"
        )
    open_change = task.kind == "change" and task.stage in UNMERGED_STAGES
    if not open_change and task.stage != "queued":
        raise _not_now(task, "rejected")
    if commit and not ((offered := task.last(e.TaskOffered)) and offered.commit == commit):
        raise _changed()
    if said := cleaned(reason):
        ref = await keep_text(
            log.connection, said, origin="owner", visibility="hidden", thought=task.thought
        )
        await publish_text(log.connection, ref.id)
    await log.append(
        task.event(
            e.TaskRejected if open_change else e.ProposalDeclined, reason=ref if said else None
        )
    )
    return task


async def give_patch(database: Database, repository: Path, thought: str, diff: bytes) -> Task:
    async def patchable(connection: AsyncConnection) -> Task:
        task = await _task_of(connection, thought)
        if task.kind != "change" or task.stage not in UNMERGED_STAGES:
            raise _not_now(task, "patched")
        return task

    async with database.snapshot() as connection:
        task, base = await patchable(connection), await read_attested_commit(connection)
    try:
        edits = Untrusted(packed(await asyncio.to_thread(edits_of_diff, repository, base, diff)))
    except Forbidden as forbidden:
        await append_once(database, task.event(e.CageRefused, act=forbidden.act))
        raise
    async with appending(database) as log:
        task = await patchable(log.connection)
        ref = await keep_text(
            log.connection, edits, origin="owner", visibility="hidden", thought=task.thought
        )
        await log.append(task.event(e.PatchGiven, author="owner", base=base, edits=ref))
    return task


async def give_up(database: Database, thought: str) -> None:
    """Ends a task whose step keeps failing. One that was merged only goes without its judge."""
    async with appending(database) as log:
        task = await read_task(log.connection, thought)
        if task and task.stage in UNMERGED_STAGES:
            await log.append(task.event(e.TaskDropped, reason="fault"))
        elif task and task.stage == "merged":
            await log.append(task.event(e.TaskJudged, grade="unclear"))


async def check_signal(log: Log, signal: OwnersSignal) -> IgnoredBecause | None:
    """Anyone who reaches Temporal can signal, so only the code makes one the owner's."""
    task = await read_task(log.connection, signal.thought)
    typed = cleaned(signal.code).unquoted
    codes = select(approval_codes.c.offer_seq).filter_by(thought=signal.thought, code=typed.lower())
    ignored = _why_not(task, offer_seq := await log.connection.scalar(codes))
    if task and not ignored and is_outdated(task, await read_circumstances(log.connection)):
        ignored = "stale"
    if task is None or ignored:
        # A signal may well follow a decision that the owner has made in another way.
        if not (ignored == "repeated" and offer_seq):
            await log.append(
                e.SignalIgnored(
                    thought=signal.thought, number=task.number if task else 1, reason=ignored
                )
            )
    elif signal.approves:
        await log.append(
            task.event(e.TaskApproved, commit=task.latest(e.TaskOffered).commit, via="signal")
        )
    else:
        said = cleaned(signal.reason)
        await log.append(
            task.event(
                e.TaskRejected, reason=await keep(log, task, said, "owner") if said else None
            )
        )
    return ignored


def _why_not(task: Task | None, offer_seq: int | None) -> IgnoredBecause | None:
    if task is None:
        return "early"
    if task.stage == "dropped" or _is_approved(task):
        return "repeated"
    if offer_seq is None:
        return "codeless" if task.stage == "awaiting_approval" else "early"
    return (
        None
        if task.stage == "awaiting_approval" and offer_seq == task.seq_of(e.TaskOffered)
        else "stale"
    )


def _is_approved(task: Task) -> bool:
    return task.stage in ("snapshotting", "merging", "accepted") or bool(task.last(e.TaskMerged))


async def _task_of(connection: AsyncConnection, thought: str) -> Task:
    wanted = typed_id(thought)
    if not await connection.scalar(select(thoughts.c.id).filter_by(id=wanted)):
        raise NotFound("No thought has that id.", "Name one that waits.", commands=["approvals"])
    if (task := await read_task(connection, wanted)) is None:
        raise Conflict(
            "That thought has not graduated.", "Name one that has.", commands=["approvals"]
        )
    if has_lapsed(task):
        raise Conflict(task_wording.LAPSED, "Send it again if it still matters.")
    return task


def _changed() -> Conflict:
    return Conflict(
        "The patch, or the roster under it, has changed.",
        "Read it again once it has been checked.",
        commands=["approvals"],
    )


def _not_now(task: Task, done: str) -> Conflict:
    return Conflict(
        f"This {task.kind} cannot be {done} now. {task_wording.STAGE[task.stage]}",
        "See what is waiting for you.",
        commands=["approvals", f"show {task.thought}"],
    )
