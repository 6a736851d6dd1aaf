"""From a graduated thought to a patch: a second look, a scorecard, and the implementer's work."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final

from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.signals import Signal
from contract.steps import IdeaRef
from contract.text import Untrusted
from contract.vocabulary import THOUGHT_MAX_CHARS, Origin, Topic
from contract.wording.thought_wording import FAILURE
from domains.changes.legibility import read_legibility
from domains.changes.queries import (
    keep,
    moving,
    read_backing,
    read_edits,
    read_text,
    refuse,
    set_back,
)
from domains.changes.renderer_edits import RendererEditor
from domains.changes.signals import read_signals
from domains.changes.task_steps import Job, TaskSteps
from domains.models.questions import implementer, judging, renderer
from domains.models.questions.implementer import Edit, Plan, Stage
from domains.roster.checks import agents_in, too_much
from domains.roster.drafting import Draft, Impossible
from domains.roster.loading import read_attested_commit
from domains.roster.renderer import read_renderer_id
from domains.world.queries import read_framing
from mind.cage import is_renderer_file, may_write, unwritable
from mind.chance import sampling_seed
from mind.tasks import waves
from substrate.db.log import happened
from substrate.db.texts import publish_text, read_texts
from substrate.git.patches import added_words, packed
from substrate.git.trees import Edits, read_tree
from substrate.llm.by_schema import Question
from substrate.llm.failures import NoAnswer
from substrate.together import together

_STANDARD_SIGNAL: Final[dict[Topic | None, Signal]] = {
    None: "fidelity",
    "observatory": "legibility",
}
_ORIGIN: Final[dict[object, Origin]] = {"owner": "owner", "contributor": "visitor"}


class _Outside(Impossible):
    """The plan names a path outside the cage."""


@dataclass(frozen=True, repr=False)
class _Attempt:
    """One try at a patch, with the complaints about the last one and its diff."""

    job: Job
    base: str
    draft: Draft
    seed: int
    feedback: Untrusted | None
    failed: Untrusted | None

    @property
    def facts(self) -> dict[str, object]:
        return {"thought": self.job.thought, "feedback": self.feedback}

    def act(self, stage: int) -> str:
        return f"{self.job.task.version}/{self.base}/{stage}"


@dataclass(frozen=True)
class ImplementerSteps:
    work: TaskSteps
    repository: Path

    async def screen(self, idea: IdeaRef) -> None:
        await self.work.step(idea, "screen", self._screen)

    async def score(self, idea: IdeaRef) -> None:
        await self.work.step(idea, "score", self._score)

    async def implement(self, idea: IdeaRef) -> None:
        await self.work.step(idea, "implement", self._implement)

    async def _screen(self, job: Job) -> None:
        """A committee can make a prohibited idea of a harmless one. Its reasons would say so."""
        async with self.work.database.autocommit() as connection:
            votes = sorted(
                await read_backing(connection, job.task.thought), key=lambda v: (-v.stance, v.agent)
            )
            texts = await read_texts(
                connection, ids := [v.rationale.id for v in votes if v.stance > 0]
            )
        words = "" if job.allowed else job.thought.unquoted
        for reason in dict.fromkeys(texts[each].text.unquoted for each in ids if each in texts):
            if len(longer := f"{words}\n{reason}") <= THOUGHT_MAX_CHARS:
                words = longer
        if moderator := await self.work.screen(job, "graduation", Untrusted(words)):
            passed = e.TaskScreened if job.task.kind == "change" else e.ProposalQueued
            await self.work.record(job.task, passed, moderator=moderator)

    async def _score(self, job: Job) -> None:
        task, rules = job.task, self.work.settings.change
        least, most = min(rules.least_ticks, rules.most_ticks), rules.most_ticks
        async with self.work.database.snapshot() as connection:
            guidance = await read_framing(connection, "scorecard")
            asking = await self._scorecard_question(connection, job, least, most)
        for attempt in range(rules.attempts):
            question = asking(thought=job.thought, refused=attempt, guidance=guidance)
            call_context = self.work.call_context(job, f"scorecard/{attempt}", "agent")
            answer = await self.work.unless_it_fails(
                call_context, self.work.broker.ask(call_context, question)
            )
            if answer is None:
                return await self.work.record(
                    task,
                    e.TaskScored,
                    signal=_STANDARD_SIGNAL[job.about],
                    direction="up",
                    ticks=least,
                )
            if card := answer[1]:
                return await self.work.record(
                    task, e.TaskScored, model=answer[0].name, **vars(card)
                )
            async with moving(self.work.database, task) as log:
                if log:
                    await refuse(log, task, "engagement", attempt)
        await self.work.drop(task, "engagement")

    async def _scorecard_question(
        self, connection: AsyncConnection, job: Job, least: int, most: int
    ) -> Callable[..., Question[judging.Scorecard | None]]:
        if not job.about:
            return partial(judging.scorecard, least, most, signals=await read_signals(connection))
        now = await read_legibility(connection, await read_renderer_id(connection))
        # A signal with nothing to be compared with could only ever give `unclear`.
        measurable: dict[Signal, bool] = {
            "comprehension": "comprehension" in now.signals,
            "legibility": True,
            "grader_accuracy": any("grader" in each.roles for each in self.work.broker.models),
        }
        offered = [signal for signal, can in measurable.items() if can]
        facts = {"signals": now.signals, "answers": now.answers}
        return partial(judging.display_scorecard, least, most, offered, **facts)

    async def _implement(self, job: Job) -> None:
        task = job.task
        if given := task.given:
            async with self.work.database.autocommit() as connection:
                edits = await read_edits(connection, given)
                # It was moderated as a part of the thought.
                if given.signed_off_by:
                    await publish_text(connection, given.signed_off_by.id)
            return await self._hand_in(job, given.base, edits, author=given.author)
        if task.contributed:
            return await self.work.drop(task, "contribution")
        if task.attempts >= self.work.settings.change.attempts:
            return await self.work.drop(task, "attempts")
        try:
            await self._attempt(job)
        except (Impossible, NoAnswer) as error:
            whole_attempt = self.work.call_context(job, f"{task.version}/", "implementer")
            if isinstance(error, NoAnswer) and await self.work.is_outage(whole_attempt, error):
                raise
            said = (
                f"The call failed: {FAILURE[error.reason]}."
                if isinstance(error, NoAnswer)
                else str(error)
            )
            async with moving(self.work.database, task) as log:
                if log and isinstance(error, _Outside):
                    await refuse(log, task, "outside_path")
                if log:
                    await set_back(
                        log, task, "cage" if isinstance(error, _Outside) else "no_patch", [said]
                    )

    async def _attempt(self, job: Job) -> None:
        task, setback = job.task, job.task.last(e.TaskSetBack)
        async with self.work.database.autocommit() as connection:
            base = await read_attested_commit(connection)
            feedback = await read_text(connection, setback.complaints) if setback else None
            failed = await read_text(connection, setback.diff) if setback and setback.diff else None
        tree = await asyncio.to_thread(read_tree, self.repository, base)
        seed = sampling_seed(self.work.settings.seed, "implementer", len(task.all(e.TaskSetBack)))
        attempt = _Attempt(job, base, Draft(tree, dict(tree)), seed, feedback, failed)
        families = await (self._edit_renderer if job.about else self._edit_roster)(attempt)
        if not families:
            return
        if complaints := too_much(edits := attempt.draft.edits):
            raise Impossible(complaints[0])
        await self._hand_in(job, base, edits, author="implementer", families=sorted(families))

    async def _edit_roster(self, attempt: _Attempt) -> set[str]:
        """The families that wrote the draft, or none if the task ends here."""
        job, draft, seed, facts = attempt.job, attempt.draft, attempt.seed, attempt.facts
        families = set[str]()

        async def edit(number: int, stage: Stage) -> Edit:
            if stage.action == "retire_agent":
                return lambda draft: draft.retire(stage.name)
            call_context = self.work.call_context(job, attempt.act(number), "implementer")
            model, made = await self.work.broker.ask(
                call_context, implementer.edit(stage, draft, seed, **facts)
            )
            families.add(model.family)
            return made

        roster = list(agents_in(draft.base))
        spoken = "-".join(["", *re.findall("[a-z0-9]+", job.thought.unquoted.lower()), ""])
        named = [name for name in roster if f"-{name}-" in spoken]
        # A small model is lost among a hundred names, so it gets them only when it needs them.
        model, plan = await self.work.broker.ask(
            self.work.call_context(job, f"{job.task.version}/plan", "implementer"),
            implementer.plan(seed, named=named, roster=roster if attempt.feedback else (), **facts),
            if_small=implementer.single_step(seed, job.thought, named),
        )
        if (ordered := await self._adopt(job, plan, model.name)) is None:
            return set()
        for wave in ordered:
            for made in await together(edit(number, plan.stages[number]) for number in wave):
                made(draft)
        return families | {model.family}

    async def _edit_renderer(self, attempt: _Attempt) -> set[str]:
        job, draft, seed = attempt.job, attempt.draft, attempt.seed
        model, plan = await self.work.broker.ask(
            self.work.call_context(job, f"{job.task.version}/plan", "implementer"),
            renderer.plan(seed, draft.base, **attempt.facts),
        )
        if await self._adopt(job, plan, model.name) is None:
            return set()
        facts = attempt.facts | {"goals": [stage.goal for stage in plan.stages.values()]}
        editor = RendererEditor(self.work, job, draft, seed, facts, attempt.failed)
        families = {model.family}
        for number, stage in plan.stages.items():
            families |= await editor.edit(attempt.act(number), stage)
        return families

    async def _adopt(self, job: Job, plan: Plan, model: str) -> list[list[int]] | None:
        """Its waves, or None if the task ends here."""
        task, stages = job.task, plan.stages
        said = [
            plan.note.unquoted,
            *(f"{each.goal.unquoted} {each.target}" for each in stages.values()),
        ]
        if (
            await self.work.screen(job, f"{task.version}/goals", Untrusted("\n".join(said).strip()))
            is None
        ):
            return None
        if not stages:
            await self.work.drop(task, "cannot", plan.note)
            return None
        for path in (each.path for each in stages.values()):
            if path is not None and not may_write(path):
                raise _Outside(unwritable(path))
            if path is not None and job.about and not is_renderer_file(path):
                raise Impossible(f"{path} is no part of the renderer, which this change is about.")
        # Small models often have a stage wait for itself, or for one numbered 0.
        ordered = waves(
            {n: {each for each in stage.after if each not in (0, n)} for n, stage in stages.items()}
        )
        if ordered is None:
            raise Impossible("The stages wait for each other, or for one that is not in the plan.")
        async with moving(self.work.database, task) as log:
            key = f"plan/{task.thought}/{task.version}"
            if log and not await happened(log.connection, key):
                goals = [
                    [await keep(log, task, stages[n].goal, "model") for n in wave]
                    for wave in ordered
                ]
                await log.append(task.event(e.TaskPlanned, model=model, waves=goals), key=key)
        return ordered if log else None

    async def _hand_in(self, job: Job, base: str, edits: Edits, **facts: object) -> None:
        """Its words become public here, so any that are not the owner's are moderated first."""
        if facts["author"] in ("implementer", "contributor"):
            tree = await asyncio.to_thread(read_tree, self.repository, base)
            # A contribution's thought holds all of its words but its hook.
            allowed = job.allowed and facts["author"] == "contributor"
            unread = {path: new for path, new in edits.items() if not allowed or ".py" in path}
            words = Untrusted(added_words(tree, unread))
            if await self.work.screen(job, f"{job.task.version}/{base}/patch", words) is None:
                return
        origin = _ORIGIN.get(facts["author"], "model")
        written = Untrusted(packed(edits))
        await self.work.record(job.task, e.TaskPatched, origin, base=base, edits=written, **facts)
