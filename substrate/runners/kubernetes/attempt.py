"""Follows one Job's pod from its creation to its result."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, Final

from substrate.runners.kubernetes.failures import ClusterFailure
from substrate.runners.kubernetes.manifest import (
    ATTEMPT,
    COLLECTOR,
    CONTROL,
    JOB,
    LOGGED_BYTES,
    collection_seconds,
)
from substrate.runners.kubernetes.transfer import Archive, Result
from substrate.runners.runner import Job, Outcome
from substrate.settings.kubernetes import Kubernetes

if TYPE_CHECKING:
    from substrate.runners.kubernetes.cluster import Cluster

# Reasons for a container's waiting that time does not cure.
_HOPELESS: Final = (
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
)
# A new namespace lacks its service account for a moment, and quota is freed as other jobs end.
_PASSING: Final = ("exceeded quota", "status unknown for quota", "service account")
_STARTING: Final = ("sh", "-c", f": >{CONTROL}/start")
_FETCHING: Final = (
    *("sh", "-c"),
    f"until [ -e {CONTROL}/result ]; do sleep 0.1; done; cat {CONTROL}/result",
)
# The collector's pause before it logs, with time to spare.
_LOG_SECONDS: Final = 20


async def polls() -> AsyncIterator[None]:
    """Asking again, unlike watching, needs no connection to last as long as the job."""
    seconds = 0.1
    while True:
        yield
        await asyncio.sleep(seconds)
        seconds = min(seconds * 1.2, 1)


class Attempt:
    def __init__(
        self, cluster: "Cluster", made: dict[str, Any], job: Job, settings: Kubernetes
    ) -> None:
        self._cluster = cluster
        self._uid = made["metadata"]["uid"]
        self._selector = f"{ATTEMPT}={made['metadata']['labels'][ATTEMPT]}"
        self._job = job
        self._settings = settings
        self._pod = ""
        self._waiting_for = "the cluster has made no pod"

    async def prepare(self) -> None:
        """Returns once the pod runs and has the files. The command has not started."""
        try:
            async with asyncio.timeout(self._settings.start_seconds):
                async for _ in polls():
                    if await self._is_running():
                        break
                self._waiting_for = "its files were still on their way"
                archive = Archive(self._job)
                await self._cluster.retrying()(
                    self._cluster.execute, self._pod, COLLECTOR, archive.unpacking, archive
                )
        except TimeoutError:
            raise ClusterFailure(
                f"The job could not start in {self._settings.start_seconds:g} seconds: "
                f"{self._waiting_for.rstrip('.')}.",
                "Remove the cause, or raise runner.kubernetes.start_seconds.",
            ) from None

    async def run(self) -> Outcome:
        limits = self._job.limits
        await self._cluster.retrying()(self._cluster.execute, self._pod, COLLECTOR, _STARTING)
        # The collector keeps the time. This only says when its result is due.
        due = time.monotonic() + limits.seconds
        try:
            async with asyncio.timeout(limits.seconds + collection_seconds(self._settings)):
                ended = await self._ending(due)
                result = await self._result()
                if not (ended or result.late):
                    ended = await self._ending()
        except TimeoutError:
            raise ClusterFailure("The pod gave no result, so its node may be down.") from None
        out_of_memory = ended.get("reason") == "OOMKilled"
        return result.outcome(limits, ended.get("exitCode"), out_of_memory=out_of_memory)

    async def _is_running(self) -> bool:
        if (pod := await self._find_pod()) is None:
            if not await self._cluster.find("jobs", labelSelector=self._selector):
                raise ClusterFailure("The Job was deleted before it had a pod.")
            if refusal := await self._last_warning(self._uid):
                self._waiting_for = refusal
                if not any(words in refusal for words in _PASSING):
                    raise ClusterFailure(f"The cluster refused the pod: {refusal}.")
            return False
        states = _states(pod)
        for state in states.values():
            if (waiting := state.get("waiting", {})).get("reason") in _HOPELESS:
                raise ClusterFailure(f"The pod cannot start: {_said(waiting)}.")
            if (ended := state.get("terminated", {})).get("exitCode"):
                raise ClusterFailure(f"The pod cannot run the job. {_said(ended)}.")
        _require_alive(pod)
        if all("running" in states.get(name, {}) for name in (JOB, COLLECTOR)):
            return True
        warning = await self._last_warning(pod["metadata"]["uid"])
        self._waiting_for = warning or "its pod was still starting"
        return False

    async def _ending(self, due: float = float("inf")) -> dict[str, Any]:
        """How the job's container ended, as its node reports it. Empty if it outlasts its time."""
        async for _ in polls():
            pod = await self._find_pod() or {}
            _require_alive(pod)
            if (ended := _states(pod)[JOB].get("terminated")) or time.monotonic() > due:
                break
        return ended or {}

    async def _result(self) -> Result:
        """From the stream, or else from the log. A large artifact is worth more tries."""
        limits = self._job.limits
        max_bytes = 2 * limits.output_bytes + limits.artifact_bytes + 100
        give_up = time.monotonic() + self._settings.outage_seconds + _LOG_SECONDS
        logged = None
        while True:
            try:
                written = await self._cluster.execute(
                    self._pod, COLLECTOR, _FETCHING, max_bytes=max_bytes
                )
                if not (result := Result.read(written)).lacks_artifact(limits):
                    return result
                broken = ClusterFailure("The stream from the pod lost a part of the result.")
            except ClusterFailure as failure:
                broken = failure
            logged = logged or await self._logged()
            if logged and not logged.lacks_artifact(limits):
                return logged
            if time.monotonic() > give_up:
                if logged:
                    return logged
                raise broken
            await asyncio.sleep(2)

    async def _logged(self) -> Result | None:
        try:
            return Result.from_log(await self._cluster.log(self._pod, COLLECTOR, 2 * LOGGED_BYTES))
        except ClusterFailure:
            return None

    async def _find_pod(self) -> dict[str, Any] | None:
        for pod in await self._cluster.find("pods", labelSelector=self._selector):
            if self._pod in ("", pod["metadata"]["name"]):
                self._pod = pod["metadata"]["name"]
                return pod
        if self._pod:
            raise ClusterFailure("The pod was deleted.")
        return None

    async def _last_warning(self, uid: str) -> str:
        selector = f"involvedObject.uid={uid},type=Warning"
        events = await self._cluster.find("events", fieldSelector=selector)
        events.sort(key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")
        return str(events[-1].get("message", "")) if events else ""


def _states(pod: dict[str, Any]) -> dict[str, dict[str, Any]]:
    status = pod["status"]
    containers = [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
    return {container["name"]: container["state"] for container in containers}


def _said(state: dict[str, Any]) -> str:
    return str(state.get("message") or state.get("reason") or "no reason given").rstrip(".\n")


def _require_alive(pod: dict[str, Any]) -> None:
    """A container that the cluster kills also ends with a status, which is not the command's."""
    for condition in pod["status"].get("conditions", []):
        if (condition["type"], condition["status"]) == ("DisruptionTarget", "True"):
            raise ClusterFailure(f"The cluster stopped the pod: {_said(condition)}.")
    if "deletionTimestamp" in pod["metadata"]:
        raise ClusterFailure("The pod was deleted.")
    if pod["status"].get("phase") == "Failed":
        raise ClusterFailure(f"The cluster stopped the pod: {_said(pod['status'])}.")
