"""Makes an activity of a domain's function, and decides what each way of failing leads to."""

from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any, Final

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from contract import steps
from contract.errors import Unavailable
from contract.events import WorkFailed
from contract.steps import Input, Nothing, Result, StaleTick, Step, WaitingForModel
from contract.wording import thought_wording
from substrate.db.database import Database
from substrate.db.log import append_once, now
from substrate.git.commands import GitFailed

Activity = Callable[[Any], Awaitable[Any]]

# About a minute of retries.
FAULTS_MAX: Final = 10
# Something under the step is down, and the right thing is to wait for it.
_OUTAGES: Final = (Unavailable, ConnectionError, TimeoutError, RPCError)
# The owner can mend these, so the work is reported and kept.
_FOR_THE_OWNER: Final = (GitFailed, OSError)


class Binder:
    """Pairs each step of the contract with the function that does it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # Temporal's count of attempts includes those that only waited, so faults are counted here.
        self._faults: Counter[tuple[str | None, str]] = Counter()

    def step(
        self,
        step: Step[Input, Result],
        work: Callable[[Input], Awaitable[Result]],
        give_up: Callable[[Input], Awaitable[Result]] | None = None,
    ) -> Activity:
        """If `work` keeps failing, the owner is told and `give_up` answers in its place.

        A step without one is tried for ever, because the mind cannot go on without it.
        """

        async def run(given: Input) -> Result:
            info = activity.info()
            attempted = info.workflow_run_id, info.activity_id
            try:
                result = await work(given)
            except WaitingForModel as waiting:
                raise _as_retry(waiting, info.attempt) from None
            except StaleTick as stale:
                raise ApplicationError(str(stale), type="StaleTick", non_retryable=True) from None
            except Exception as error:
                if isinstance(error, _OUTAGES) and not isinstance(error, GitFailed):
                    raise
                self._faults[attempted] += 1
                if self._faults[attempted] < FAULTS_MAX:
                    raise
                ends = not isinstance(error, _FOR_THE_OWNER)
                await self._report(info, error, ended=ends and give_up is not None)
                if not (ends and give_up):
                    raise
                result = await give_up(given)
            del self._faults[attempted]
            return result

        # Temporal decodes an activity's input by these.
        run.__annotations__ = {"given": step.takes, "return": step.gives}
        return activity.defn(name=step.name)(run)

    def chore(
        self, step: Step[Nothing, Nothing], work: Callable[[], Awaitable[object]]
    ) -> Activity:
        """One that keeps failing is left until it is next due."""

        async def run(nothing: Nothing) -> Nothing:
            await work()
            return nothing

        return self.step(step, run, answering(Nothing()))

    async def _report(self, info: activity.Info, error: Exception, *, ended: bool) -> None:
        """Once a day for each step of each workflow, and for a chore however often it is run."""
        name, workflow = info.activity_type, info.workflow_id or ""
        failed = WorkFailed(step=name, workflow=workflow, error=type(error).__name__, ended=ended)
        subject = "" if name in steps.CHORES else workflow
        await append_once(self._database, failed, key=f"failed/{name}/{subject}/{now():%F}")


def answering(
    result: Result, *first: Callable[[Input], Awaitable[object]]
) -> Callable[[Input], Awaitable[Result]]:
    """A `give_up` that runs each of `first`, and then gives this result."""

    async def answer(given: Input) -> Result:
        for each in first:
            await each(given)
        return result

    return answer


def _as_retry(waiting: WaitingForModel, attempt: int) -> ApplicationError:
    """A retry adds nothing to the history, and the broker spaces out the calls that it sends."""
    seconds = min(2 ** min(attempt, 12), waiting.longest_seconds)
    return ApplicationError(
        f"It waits: {thought_wording.FAILURE[waiting.reason]}.",
        type="NoAnswer",
        next_retry_delay=timedelta(seconds=seconds),
    )
