"""Reads tasks from their events, and moves one on only from where it was read."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Final, Literal

from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.tasks import CHANGE, SETTLED_STAGES, Breach, Setback
from contract.text import Untrusted, printable
from contract.vocabulary import Origin
from domains.changes.tables import tasks
from domains.committees.tables import committees, ticks
from domains.thoughts.tables import receipts
from domains.world.queries import read_parameters
from domains.world.tables import world
from mind.tasks import Circumstances, Logged, Task
from substrate.db.database import Database
from substrate.db.log import Log, appending, happened, latest_event, stored_event
from substrate.db.tables import events
from substrate.db.texts import keep_text, read_texts
from substrate.git.patches import unpacked
from substrate.git.trees import Edits

UNSETTLED: Final = tasks.c.stage.not_in(SETTLED_STAGES)
_COMPLAINTS_MAX_CHARS: Final = 2000
_CHECKS_AT_ONCE: Final = 4
_TOLD: Final = [
    name
    for name, kind in e.PAYLOAD_TYPES.items()
    if issubclass(kind, e.TaskEvent | e.CageRefused | e.StandingMoved)
]


async def read_tasks(connection: AsyncConnection, thoughts: Collection[str]) -> list[Task]:
    theirs = select(tasks).where(tasks.c.thought.in_(thoughts)).order_by(tasks.c.number)
    if not (rows := (await connection.execute(theirs)).all()):
        return []
    told = select(events).where(
        events.c.thought.in_({row.thought for row in rows}), events.c.type.in_(_TOLD)
    )
    histories = defaultdict(list)
    for row in await connection.execute(told.order_by(events.c.seq)):
        event = stored_event(row)
        logged = Logged(row.seq, row.occurred_at, event.decoded())
        histories[row.thought, event.payload.get("number", CHANGE)].append(logged)
    return [
        Task(
            r.thought,
            r.number,
            r.kind,
            r.stage,
            r.changed_seq,
            r.changed_at,
            histories[r.thought, r.number],
        )
        for r in rows
    ]


async def read_task(connection: AsyncConnection, thought: str) -> Task | None:
    """Its latest."""
    return next(reversed(await read_tasks(connection, [thought])), None)


async def read_circumstances(connection: AsyncConnection) -> Circumstances:
    awakened = await latest_event(connection, e.MindAwakened)
    completed = select(func.max(ticks.c.number)).where(ticks.c.verdicts.is_not(None))
    return Circumstances(
        staffed={
            role for model in (await read_parameters(connection)).models for role in model.roles
        },
        attested_commit=(await connection.execute(select(world.c.attested_commit))).scalar_one(),
        completed_tick=await connection.scalar(completed) or 0,
        alive=awakened is not None,
        approval_waived=awakened is not None and awakened.payload["approvalWaived"],
    )


async def read_backing(connection: AsyncConnection, thought: str) -> list[e.OpenedVote]:
    """The votes by which it graduated."""
    last = (
        select(committees.c.revealed).filter_by(thought=thought).order_by(committees.c.tick.desc())
    )
    return [
        e.OpenedVote.model_validate(vote) for vote in await connection.scalar(last.limit(1)) or ()
    ]


async def tasks_with_news(connection: AsyncConnection, after_seq: int) -> set[tuple[str, int, str]]:
    """Each task that has moved or need no longer wait, with its version and why."""
    now = await read_circumstances(connection)
    stage = tasks.c.stage
    every = select(tasks.c.thought, tasks.c.changed_seq).order_by(tasks.c.changed_seq)
    waiting = every.where(stage == "awaiting_approval")
    # A merge outdates every waiting patch, and the runner takes them a few at a time.
    # One that lacks a sandbox or a browser may do so for ever, and takes up no place.
    lacking = func.coalesce(tasks.c.hold, "").in_(("no_sandbox", "no_browser"))
    running = select(func.count()).where(stage == "checking", ~lacking)
    checking = await connection.scalar(running) or 0
    queries = {
        "moved": every.where(tasks.c.changed_seq > after_seq if after_seq else UNSETTLED),
        "due": every.where(stage == "merged", tasks.c.grade_after_tick <= now.completed_tick),
        "outdated": waiting.where(tasks.c.base != now.attested_commit).limit(
            max(_CHECKS_AT_ONCE - checking, 0)
        ),
    }
    if now.approval_waived:
        queries["waived"] = waiting
    if "implementer" in now.staffed:
        queries["staffed"] = every.where(stage == "implementing")
    return {
        (thought, seq, why)
        for why, query in queries.items()
        for thought, seq in await connection.execute(query)
    }


@asynccontextmanager
async def moving(database: Database, task: Task) -> AsyncIterator[Log | None]:
    """None if it has moved on meanwhile, by the owner's hand or by an earlier attempt's."""
    async with appending(database) as log:
        version = select(tasks.c.changed_seq).filter_by(thought=task.thought, number=task.number)
        yield log if await log.connection.scalar(version) == task.version else None


async def keep(log: Log, task: Task, text: Untrusted | str, origin: Origin = "agent") -> e.TextRef:
    body = text if isinstance(text, Untrusted) else Untrusted(printable(text))
    return await keep_text(
        log.connection, body, origin=origin, visibility="public", thought=task.thought
    )


async def read_text(connection: AsyncConnection, ref: e.TextRef) -> Untrusted:
    """Raises KeyError once it is redacted. Its task is dropped then, so a retry ends there."""
    return (await read_texts(connection, [ref.id]))[ref.id].text


async def read_edits(connection: AsyncConnection, patch: e.PatchGiven | e.TaskPatched) -> Edits:
    return unpacked((await read_text(connection, patch.edits)).unquoted)


async def refuse(log: Log, task: Task, act: Breach, occasion: int = 0, **facts: object) -> None:
    """Once for each act and occasion at each version."""
    key = f"cage/{task.thought}/{task.version}/{act}/{occasion}"
    if not await happened(log.connection, key):
        await log.append(task.event(e.CageRefused, act=act, **facts), key=key)


async def set_back(
    log: Log,
    task: Task,
    reason: Setback,
    complaints: Sequence[str],
    diff: str = "",
    *,
    visibility: Literal["hidden", "public"] = "public",
) -> None:
    words = Untrusted(printable("\n".join(complaints)[:_COMPLAINTS_MAX_CHARS]))
    said = await keep_text(
        log.connection, words, origin="agent", visibility=visibility, thought=task.thought
    )
    shown = await keep(log, task, diff) if diff else None
    await log.append(task.event(e.TaskSetBack, reason=reason, complaints=said, diff=shown))


async def owner_has_allowed(connection: AsyncConnection, thought: str) -> bool:
    """Whether a refusal of these very words was overturned, whichever thought brought them."""
    its = select(receipts.c.fingerprint).where(receipts.c.thought == thought)
    twins = receipts.alias()
    overturned = exists().where(
        twins.c.fingerprint.in_(its),
        twins.c.fingerprint != "",
        events.c.thought == twins.c.thought,
        events.c.type.in_((e.ThoughtOverturned.event_type, e.TaskOverturned.event_type)),
    )
    return bool(await connection.scalar(select(overturned)))
