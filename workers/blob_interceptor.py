"""Puts the blobs that the gate sent along with a task where its activity will look for them."""

from typing import Any

from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from substrate.gate.client import Blobs


class BlobInterceptor(Interceptor):
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:  # noqa: A002
        return _ActivityWithBlobs(next, self._blobs)


class _ActivityWithBlobs(ActivityInboundInterceptor):
    def __init__(self, inner: ActivityInboundInterceptor, blobs: Blobs) -> None:
        super().__init__(inner)
        self._blobs = blobs

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:  # noqa: A002
        self._blobs.take_enclosed(input.headers)
        return await super().execute_activity(input)
