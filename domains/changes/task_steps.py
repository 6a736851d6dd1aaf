"""What each of the broker's steps on a task does alike."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Final, TypeVar

from sqlalchemy import select

from contract import events as e
from contract.chain import sha256_hex
from contract.dollars import micros_of
from contract.steps import IdeaRef, WaitingForModel
from contract.tasks import DropReason, TaskStep
from contract.text import Untrusted
from contract.vocabulary import (
    OUTAGES,
    OWNER,
    SUB_CAP_OF,
    THOUGHT_MAX_CHARS,
    ModelRole,
    Origin,
    Topic,
)
from domains.budget.calls import count_failures, purse_spent_micros, was_called_before
from domains.changes.queries import (
    keep,
    moving,
    owner_has_allowed,
    read_circumstances,
    read_task,
    refuse,
)
from domains.models.service import Broker
from domains.thoughts.tables import thoughts
from mind.tasks import Task, next_step
from substrate.db.database import Database
from substrate.db.texts import read_texts
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from substrate.settings.schema import Settings

Result = TypeVar("Result")

# A call that times out may be billed, so an act is not tried for ever.
_TIMEOUTS_MAX: Final = 12
_DIGEST_CHARS: Final = 16


@dataclass(frozen=True)
class Job:
    """A task at one of its steps, with its thought's words."""

    task: Task
    text_id: str
    # Empty once it is redacted.
    thought: Untrusted
    # The owner has overturned a refusal of the thought's words, so they are not screened again.
    allowed: bool
    about: Topic | None


@dataclass(frozen=True)
class TaskSteps:
    """What the broker's steps of a task share: their purse, screening and retries."""

    database: Database
    broker: Broker
    settings: Settings

    @property
    def purse_micros(self) -> int:
        return micros_of(self.settings.change.purse_usd)

    async def step(
        self, idea: IdeaRef, step: TaskStep, work: Callable[[Job], Awaitable[None]]
    ) -> None:
        """Does it if the log says that it is due. An outage is waited out."""
        async with self.database.snapshot() as connection:
            task = await read_task(connection, idea.thought)
            due = task and next_step(task, await read_circumstances(connection)) == step
            its = select(thoughts.c.text_id, thoughts.c.about).filter_by(id=idea.thought)
            text_id, about = (await connection.execute(its)).one()
            stored = (await read_texts(connection, [text_id])).get(text_id)
            allowed = await owner_has_allowed(connection, idea.thought)
        if task and due:
            try:
                words = stored.text if stored else Untrusted("")
                await work(Job(task, text_id, words, allowed, about))
            except NoAnswer as failure:
                if not await self._empties_purse(task, step, failure):
                    raise WaitingForModel(failure.reason) from None
                await self.drop(task, "purse")

    def call_context(
        self, job: Job, act: str, role: ModelRole, barred: Sequence[str] = ()
    ) -> CallContext:
        """Writing a change comes out of its purse. Checking on it does not."""
        task, writing = job.task, role == "implementer"
        return CallContext(
            f"task/{task.thought}/{task.number}/{act}",
            role,
            "judging" if role == "agent" else SUB_CAP_OF[role],
            [job.text_id],
            task.thought,
            purse=task.thought if writing else None,
            purse_micros=self.purse_micros if writing else None,
            barred_families=barred,
        )

    async def screen(self, job: Job, act: str, words: Untrusted) -> str | None:
        """The moderator's name, if it allows all the words. Otherwise the task is dropped."""
        moderator, stage = OWNER, job.task.stage
        # At the second look the words are always the same ones.
        text = "" if stage == "screening" and job.task.is_overturned_at(stage) else words.unquoted
        for start in range(0, len(text), THOUGHT_MAX_CHARS):
            passage = Untrusted(text[start : start + THOUGHT_MAX_CHARS])
            digest = sha256_hex(f"{job.text_id}{passage.unquoted}".encode())[:_DIGEST_CHARS]
            if await self._was_overturned(job.task, digest):
                continue
            call_context = self.call_context(job, f"{act}/{start}/{digest}", "moderator")
            if (
                answer := await self.unless_it_fails(
                    call_context, self.broker.screen(call_context, passage)
                )
            ) is None:
                await self.drop(job.task, "unscreened")
                return None
            moderator, prohibited = answer
            if prohibited:
                async with moving(self.database, job.task) as log:
                    if log:
                        await refuse(log, job.task, "prohibited", prohibited=prohibited)
                        await log.append(job.task.event(e.TaskDropped, reason="prohibited"))
                return None
        return moderator

    async def unless_it_fails(
        self, call_context: CallContext, asking: Awaitable[Result]
    ) -> Result | None:
        """None if the models give no usable answer. An outage is raised."""
        try:
            return await asking
        except NoAnswer as failure:
            if await self.is_outage(call_context, failure):
                raise
            return None

    async def is_outage(self, call_context: CallContext, failure: NoAnswer) -> bool:
        """A model that is set aside repeats its last failure unasked. That is not the task's."""
        if (reason := failure.reason) in OUTAGES or reason == "too_long":
            return reason in OUTAGES
        async with self.database.autocommit() as connection:
            own = await count_failures(connection, call_context.thought, call_context.key, reason)
        return own < (_TIMEOUTS_MAX if reason == "timeout" else 1)

    async def record(
        self, task: Task, kind: type[e.Payload], origin: Origin = "model", /, **facts: object
    ) -> None:
        async with moving(self.database, task) as log:
            if log:
                kept = {
                    n: await keep(log, task, v, origin)
                    for n, v in facts.items()
                    if isinstance(v, Untrusted)
                }
                await log.append(task.event(kind, **facts | kept))

    async def drop(self, task: Task, reason: DropReason, said: Untrusted | None = None) -> None:
        await self.record(task, e.TaskDropped, reason=reason, said=said)

    async def _was_overturned(self, task: Task, digest: str) -> bool:
        """An implementer that is asked again may write other words, which nobody has allowed."""
        times = [each.at for each in task.history if isinstance(each.event, e.TaskOverturned)]
        if not times:
            return False
        async with self.database.autocommit() as connection:
            return await was_called_before(connection, task.thought, digest, max(times))

    async def _empties_purse(self, task: Task, step: TaskStep, failure: NoAnswer) -> bool:
        async with self.database.autocommit() as connection:
            spent = await purse_spent_micros(connection, task.thought)
        over = spent + failure.wanted_micros > self.purse_micros
        return step == "implement" and failure.reason == "no_budget" and over
