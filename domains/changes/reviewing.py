"""Those who did not write a change look at it: before its merge, and some ticks after."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from contract import events as e
from contract.parameters import ModelCard
from contract.signals import DISPLAY_SIGNALS
from contract.steps import IdeaRef
from contract.tasks import REVERT
from contract.text import Untrusted
from contract.vocabulary import ModelRole
from contract.wording import task_wording
from domains.budget.queries import read_assignment, read_budget_snapshot
from domains.changes.legibility import read_comparison
from domains.changes.queries import (
    keep,
    moving,
    read_circumstances,
    read_task,
    read_text,
    refuse,
    set_back,
)
from domains.changes.render.grading import grade_pictures, objections
from domains.changes.signals import read_signals
from domains.changes.task_steps import Job, TaskSteps
from domains.models.questions import judging
from domains.roster.queries import read_personas
from mind.ballot import has_quorum
from mind.chance import shuffled
from mind.tasks import GRADE_COMMITTEES, Task, grade_by_signal
from substrate.together import together


@dataclass(frozen=True, repr=False)
class _Read:
    """One reviewer's opinion of a patch."""

    agent: str | None
    model: ModelCard
    verdict: judging.Verdict
    reason: Untrusted


@dataclass(frozen=True)
class ReviewSteps:
    work: TaskSteps
    # Returns how many events the snapshot holds.
    take_snapshot: Callable[[], Awaitable[int]]

    async def review(self, idea: IdeaRef) -> None:
        await self.work.step(idea, "review", self._review)

    async def snapshot(self, idea: IdeaRef) -> None:
        await self.work.step(idea, "snapshot", self._snapshot)

    async def judge(self, idea: IdeaRef) -> None:
        await self.work.step(idea, "judge", self._judge)

    async def _review(self, job: Job) -> None:
        task, checked = job.task, job.task.latest(e.TaskChecked)
        if (earlier := task.review) and earlier.approved:
            return await self.work.record(
                task,
                e.TaskReviewed,
                digest=checked.digest,
                approved=True,
                opinions=earlier.opinions,
            )
        async with self.work.database.snapshot() as connection:
            alive = (await read_circumstances(connection)).alive
            diff = await read_text(connection, checked.diff)
        read = await (self._by_committee(job, diff) if alive else self._by_reviewer(job, diff))
        tampering = any(each.verdict == "tampering" for each in read)
        approved = not tampering and 2 * sum(each.verdict == "approve" for each in read) > len(read)
        barred = [*_writers(task), *(each.model.family for each in read)]
        wanted = task.rendered and not task.render_grade and (approved or not read)
        if wanted and await self._is_staffed(task, "grader", barred):
            await grade_pictures(self.work, job, barred)
        async with moving(self.work.database, task) as log:
            if log is None:
                return
            graded = await read_task(log.connection, task.thought) if task.rendered else None
            if against := objections(graded.render_grade if graded else None):
                return await set_back(log, task, "grader", against, diff.unquoted)
            opinions = [
                e.Opinion(
                    agent=each.agent,
                    model=each.model.name,
                    family=each.model.family,
                    approves=each.verdict == "approve",
                    reason=await keep(log, task, each.reason, "agent" if each.agent else "model"),
                )
                for each in read
            ]
            await log.append(
                task.event(
                    e.TaskReviewed, digest=checked.digest, approved=approved, opinions=opinions
                )
            )
            if tampering:
                await refuse(log, task, "addresses_reviewer")
            if read and not approved:
                against = [each.reason.unquoted for each in read if each.verdict != "approve"]
                await set_back(log, task, "review", against, diff.unquoted)

    async def _by_reviewer(self, job: Job, diff: Untrusted) -> list[_Read]:
        if not await self._is_staffed(job.task, "reviewer", _writers(job.task)):
            return []
        return await self._read(job, diff, "reviewer")

    async def _by_committee(self, job: Job, diff: Untrusted) -> list[_Read]:
        checked = job.task.latest(e.TaskChecked)
        touched = {PurePosixPath(path).stem for path in checked.files if path.startswith("agents/")}
        async with self.work.database.snapshot() as connection:
            personas = await read_personas(connection)
            budget = await read_budget_snapshot(connection)
            assignment = await read_assignment(connection, budget, sorted(personas))
        if not await self._is_staffed(job.task, "agent", _writers(job.task)):
            return []
        model_of = {agent: model for model, agents in assignment.items() for agent in agents}
        free = shuffled(personas.keys() - touched, budget.parameters.seed, "review", checked.digest)
        seats = free[: budget.parameters.committee.seats]
        answers = await together(
            self._read(job, diff, "agent", agent, personas[agent], model_of.get(agent))
            for agent in seats
        )
        read = [each for answer in answers for each in answer]
        return read if has_quorum(len(read), len(seats)) else []

    async def _read(
        self,
        job: Job,
        diff: Untrusted,
        role: ModelRole,
        agent: str | None = None,
        persona: Untrusted | None = None,
        model: str | None = None,
    ) -> list[_Read]:
        digest = job.task.latest(e.TaskChecked).digest
        reverting = job.task.number == REVERT
        call_context = self.work.call_context(
            job, f"review/{digest}/{agent}", role, _writers(job.task)
        )
        question = judging.review(
            thought=job.thought,
            diff=diff,
            agent=agent,
            persona=persona,
            reverting=reverting,
            about=job.about,
        )
        answer = await self.work.unless_it_fails(
            call_context, self.work.broker.ask(call_context, question, model)
        )
        return [_Read(agent, answer[0], *answer[1])] if answer else []

    async def _snapshot(self, job: Job) -> None:
        await self.work.record(job.task, e.TaskSnapshotted, events=await self.take_snapshot())

    async def _judge(self, job: Job) -> None:
        task = job.task
        card, merged = task.latest(e.TaskScored), task.latest(e.TaskMerged)
        moves = {}
        async with self.work.database.snapshot() as connection:
            if card.signal in DISPLAY_SIGNALS:
                comparison = await read_comparison(connection, task)
                signals, moves = comparison.after, comparison.telling
            else:
                signals = await read_signals(connection, merged.tick, least=GRADE_COMMITTEES)
        after, answer = signals.get(card.signal), None
        understood, understand = moves.get("comprehension", (0, 0))
        confuses = understand < understood
        # No judge is asked, since it could only guess.
        if card.signal in DISPLAY_SIGNALS and card.signal not in moves and not confuses:
            return await self.work.record(task, e.TaskJudged, grade="unclear", after=after)
        barred = [*_writers(task), *(each.family for each in task.latest(e.TaskReviewed).opinions)]
        barred += [each.family for each in task.all(e.RenderGraded)]
        if job.thought and await self._is_staffed(task, "judge", barred):
            question = judging.grade(
                thought=job.thought,
                scorecard=task_wording.scorecard(card),
                measured=task_wording.measured(card.signal, merged.before, after),
                signals=signals,
                moves=moves,
            )
            call_context = self.work.call_context(job, "grade", "judge", barred)
            answer = await self.work.unless_it_fails(
                call_context, self.work.broker.ask(call_context, question)
            )
        if answer is None:
            grade = "harmful" if confuses else grade_by_signal(card.direction, merged.before, after)
            return await self.work.record(task, e.TaskJudged, grade=grade, after=after)
        judge, (grade, reason) = answer
        await self.work.record(
            task, e.TaskJudged, grade=grade, after=after, judge=judge.name, reason=reason
        )

    async def _is_staffed(self, task: Task, role: ModelRole, barred: Sequence[str]) -> bool:
        """Logs a refusal if it is only lineage that leaves the role empty."""
        if any(
            role in each.roles and each.family not in barred for each in self.work.broker.models
        ):
            return True
        if any(role in each.roles and each.family in barred for each in self.work.settings.models):
            async with moving(self.work.database, task) as log:
                if log:
                    await refuse(log, task, "same_family")
        return False


def _writers(task: Task) -> Sequence[str]:
    return task.latest(e.TaskPatched).families
