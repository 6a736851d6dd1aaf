"""Keeps a worker's activities from starting while the owner holds their queue."""

from datetime import timedelta
from typing import Any, Final

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from contract.steps import HOUSEKEEPING
from contract.workload_steps import ENDING_STEPS
from domains.world.pause_guard import Held, PauseGuard
from substrate.probation import on_probation

_LONGEST_WAIT: Final = timedelta(seconds=30)
_AGAIN_AFTER: Final = timedelta(seconds=0.5)


class PauseInterceptor(Interceptor):
    def __init__(self, pause_guard: PauseGuard) -> None:
        self._pause_guard = pause_guard

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:  # noqa: A002
        return _HeldActivity(next, self._pause_guard)


class _HeldActivity(ActivityInboundInterceptor):
    """A long hold is waited out as retries, which add nothing to a history and show in the UI."""

    def __init__(self, inner: ActivityInboundInterceptor, pause_guard: PauseGuard) -> None:
        super().__init__(inner)
        self._pause_guard = pause_guard

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:  # noqa: A002
        info = activity.info()
        if _is_never_held(info):
            return await super().execute_activity(input)
        # Most of its time must be left for the work, should the hold end meanwhile.
        patience = min((info.start_to_close_timeout or _LONGEST_WAIT) / 4, _LONGEST_WAIT)
        try:
            if held := await self._pause_guard.wait(info.task_queue, patience.total_seconds()):
                raise held
            return await super().execute_activity(input)
        except Held as held:
            raise ApplicationError(
                held.cause,
                type="Held",
                next_retry_delay=_AGAIN_AFTER,
                category=ApplicationErrorCategory.BENIGN,
            ) from None


def _is_never_held(info: activity.Info) -> bool:
    if on_probation():
        return info.workflow_type == "Canary"
    return info.activity_type in HOUSEKEEPING or info.activity_type in ENDING_STEPS
