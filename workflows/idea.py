"""One idea's life: intake, its verdict and, if it graduates, its task."""

from contextlib import suppress
from typing import Any, Final

from temporalio import workflow

from contract import steps
from contract.steps import IdeaRef, IdeaState, OwnersSignal
from contract.vocabulary import OPEN_STAGES
from contract.wording import task_wording
from workflows.calling import STAGE, ask_runner, run_step

_WAITS_FOR: Final = {
    "moderating": "a moderator",
    "assessing": "an assessor",
    "pooled": "a tick to promote it",
    "deliberating": "its committee",
}
_SIGNALS_KEPT: Final = 20
# On top of the run's own deadline, for its turn on the runner and its blobs.
_RUN_SLACK_SECONDS: Final = 300
_LONGEST_PAUSE_SECONDS: Final = 60


@workflow.defn(name="Idea")
class Idea:
    @workflow.init
    def __init__(self, idea: IdeaState) -> None:
        self._ref = IdeaRef(thought=idea.thought)
        self._nudged = False
        self._signals: list[OwnersSignal] = []
        self._last_signal = ""
        self._fruitless_runs = 0

    @workflow.signal(name=steps.LOOK_SIGNAL)
    def look(self) -> None:
        self._nudged = True

    # A person types these, so they take whatever comes: a wrong type would be dropped unseen.
    @workflow.signal(name=steps.APPROVE_SIGNAL)
    def approve(self, *given: Any) -> None:
        self._note(given, approves=True)

    @workflow.signal(name=steps.REJECT_SIGNAL)
    def reject(self, *given: Any) -> None:
        self._note(given, approves=False)

    @workflow.query
    def last_signal(self) -> str:
        return self._last_signal

    @workflow.run
    async def run(self, idea: IdeaState) -> IdeaState:
        shown: str = idea.stage
        while idea.stage in OPEN_STAGES or idea.step:
            if workflow.info().is_continue_as_new_suggested() and not self._has_news():
                workflow.continue_as_new(idea)
            self._describe(idea)
            idea = await self._advance(idea)
            if (stage := idea.task or idea.stage) != shown:
                workflow.upsert_search_attributes([STAGE.value_set(shown := stage)])
        workflow.set_current_details(f"{shown.capitalize()}: {idea.page}")
        return idea

    async def _advance(self, idea: IdeaState) -> IdeaState:
        if self._signals:
            checked = await run_step(steps.CHECK_SIGNAL, self._signals.pop(0), "check the signal")
            self._last_signal = task_wording.signal_outcome(checked.ignored)
        elif idea.stage == "moderating":
            return await run_step(steps.MODERATE, self._ref, "moderate")
        elif idea.stage == "assessing":
            return await run_step(steps.ASSESS, self._ref, "assess")
        elif idea.step == "check":
            return await self._check()
        elif idea.step in steps.TASK_STEPS:
            return await run_step(steps.TASK_STEPS[idea.step], self._ref, idea.step)
        else:
            await workflow.wait_condition(self._has_news)
            if self._signals:
                return idea
        self._nudged = False
        return await run_step(steps.READ_IDEA, self._ref, "read the log")

    async def _check(self) -> IdeaState:
        if self._fruitless_runs:
            seconds = min(2**self._fruitless_runs, _LONGEST_PAUSE_SECONDS)
            with suppress(TimeoutError):
                await workflow.wait_condition(self._has_news, timeout=seconds)
        self._nudged = False
        checking = await run_step(steps.PREPARE_CHECK, self._ref, "prepare the run")
        if request := checking.request:
            seconds = request.limits.seconds + _RUN_SLACK_SECONDS
            said = await ask_runner(
                steps.CHECK, request, "check the patch", seconds, heartbeats=True
            )
            checking = checking.model_copy(update={"said": said})
        idea = await run_step(steps.CONCLUDE_CHECK, checking, "check the runner's report")
        self._fruitless_runs = min(self._fruitless_runs + 1, 10) if idea.step == "check" else 0
        return idea

    def _has_news(self) -> bool:
        return self._nudged or bool(self._signals)

    def _note(self, given: tuple[Any, ...], *, approves: bool) -> None:
        fields = dict(zip(("code", "reason"), given, strict=False))
        if given and isinstance(given[0], dict):
            fields = given[0]
        typed = {
            name: value[: steps.SIGNALLED_MAX_CHARS]
            for name in ("code", "reason")
            if isinstance(value := fields.get(name), str)
        }
        if len(self._signals) < _SIGNALS_KEPT:
            self._signals.append(
                OwnersSignal(thought=self._ref.thought, approves=approves, **typed)
            )

    def _describe(self, idea: IdeaState) -> None:
        if idea.task:
            doing = task_wording.STAGE[idea.task]
        else:
            doing = f"Waiting for {_WAITS_FOR.get(idea.stage, 'its task')}."
        workflow.set_current_details(
            "\n\n".join(filter(None, (doing, self._last_signal, idea.page)))
        )
