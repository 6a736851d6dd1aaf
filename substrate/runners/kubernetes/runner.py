"""Runs each job as a Kubernetes Job, whose pod has no credentials and needs no network."""

import asyncio
import hashlib
import re
import secrets
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Final

from contract.errors import InvalidRequest
from substrate.extras import require_extra
from substrate.runners.kubernetes.attempt import Attempt, polls
from substrate.runners.kubernetes.failures import ClusterFailure, Refusal
from substrate.runners.kubernetes.manifest import (
    ATTEMPT,
    HELD_UNTIL,
    NAME,
    WORLD,
    labels_of,
    manifest,
)
from substrate.runners.kubernetes.policies import require_policies
from substrate.runners.runner import Job, Outcome, Sandbox
from substrate.settings.kubernetes import Kubernetes

if TYPE_CHECKING:
    from substrate.runners.kubernetes.cluster import Cluster

_REMOVAL_SECONDS: Final = 60


def require_usable(settings: Kubernetes) -> None:
    """It reads no credentials, so any process may ask."""
    require_extra("kubernetes", "kubernetes")
    if settings.image is None:
        raise InvalidRequest(
            "The Kubernetes runner has no image to run jobs in.",
            "Set runner.kubernetes.image to one that has sh, git, tar and your toolchain.",
        )


class KubernetesRunner:
    def __init__(self, settings: Kubernetes, *, world: str) -> None:
        """`world` is any lasting text that this world's runners share, and no other world's."""
        require_usable(settings)
        # Only now is its library known to be installed.
        from substrate.runners.kubernetes.cluster import connected

        self._connected = connected
        self._settings = settings
        self._world = hashlib.sha256(world.encode()).hexdigest()[:12]
        self._running: set[str] = set()

    async def run(self, job: Job) -> Outcome:
        if not re.fullmatch(r"[a-z0-9-]{0,40}", job.name):
            raise ValueError("A sandbox's name is up to 40 small letters, digits and dashes.")
        attempt = secrets.token_hex(8)
        self._running.add(attempt)
        try:
            async with self._connected(self._settings) as cluster:
                return await self._run(cluster, job, attempt)
        except ClusterFailure as failure:
            return Outcome(str(failure), "no_sandbox")
        finally:
            self._running.remove(attempt)

    async def sandboxes(self) -> list[Sandbox]:
        async with self._connected(self._settings) as cluster:
            return [sandbox for sandbox, _ in await self._found(cluster)]

    async def remove_abandoned(self) -> list[Sandbox]:
        async with self._connected(self._settings) as cluster:
            abandoned = [found for found in await self._found(cluster) if not found[0].in_use]
            for _, made in abandoned:
                await _delete(cluster, made)
            await self._wait_for_pods(cluster, *(_attempt_of(made) for _, made in abandoned))
            return [sandbox for sandbox, _ in abandoned]

    async def _run(self, cluster: "Cluster", job: Job, attempt: str) -> Outcome:
        labels = labels_of(job, self._world, attempt)
        require_policies(await cluster.find("networkpolicies"), labels, network=job.network)
        held_until = self._held_until(cluster)
        wanted = manifest(job, job.name or attempt, labels, held_until, self._settings)
        creating = asyncio.create_task(self._create(cluster, wanted))
        outcome = None
        try:
            outcome = await self._follow(cluster, await asyncio.shield(creating), job)
            return outcome
        finally:
            # What cannot be deleted now is left to its deadline, its TTL and `remove_abandoned`.
            with suppress(ClusterFailure, TimeoutError):
                async with asyncio.timeout(_REMOVAL_SECONDS):
                    # Cut short, its request could still make a Job after the search for it.
                    await asyncio.gather(creating, return_exceptions=True)
                    for made in await cluster.find("jobs", labelSelector=f"{ATTEMPT}={attempt}"):
                        await _delete(cluster, made)
                    # With an exit status, its processes are known to be dead.
                    if outcome is None or outcome.status is None:
                        await self._wait_for_pods(cluster, attempt)

    async def _follow(self, cluster: "Cluster", made: dict[str, Any], job: Job) -> Outcome:
        holding = asyncio.create_task(self._hold(cluster, made))
        try:
            await (attempt := Attempt(cluster, made, job, self._settings)).prepare()
            try:
                return await attempt.run()
            except ClusterFailure as failure:
                return Outcome(f"The job's result is lost. {failure}", "error")
        finally:
            holding.cancel()

    async def _create(self, cluster: "Cluster", wanted: dict[str, Any]) -> dict[str, Any]:
        """A Job of the same name is an earlier attempt at the same work, and gives way."""
        try:
            return dict(await cluster.ask("POST", "jobs", wanted, fieldValidation="Strict"))
        except Refusal as refusal:
            if refusal.status != 409:
                raise
        selector = f"metadata.name={wanted['metadata']['name']}"
        for earlier in await cluster.find("jobs", fieldSelector=selector):
            if _attempt_of(earlier) == _attempt_of(wanted):
                # The request was repeated because its answer was lost.
                return earlier
            await _delete(cluster, earlier)
            await self._wait_for_pods(cluster, _attempt_of(earlier))
        wanted["metadata"]["annotations"][HELD_UNTIL] = self._held_until(cluster)
        return dict(await cluster.ask("POST", "jobs", wanted, fieldValidation="Strict"))

    async def _hold(self, cluster: "Cluster", made: dict[str, Any]) -> None:
        """Shows the world's other runners that the Job is in use."""
        name, uid = made["metadata"]["name"], made["metadata"]["uid"]
        while True:
            await asyncio.sleep(self._settings.outage_seconds / 6)
            # With the uid, it cannot change a later Job of that name.
            metadata = {"uid": uid, "annotations": {HELD_UNTIL: self._held_until(cluster)}}
            with suppress(ClusterFailure):
                await cluster.ask("PATCH", f"jobs/{name}", {"metadata": metadata})

    def _held_until(self, cluster: "Cluster") -> str:
        return (cluster.now() + timedelta(seconds=self._settings.outage_seconds)).isoformat()

    async def _found(self, cluster: "Cluster") -> list[tuple[Sandbox, dict[str, Any]]]:
        found = []
        for made in await cluster.find("jobs", labelSelector=f"{WORLD}={self._world}"):
            notes = made["metadata"]["annotations"]
            held = datetime.fromisoformat(notes[HELD_UNTIL]) > cluster.now()
            since = datetime.fromisoformat(made["metadata"]["creationTimestamp"])
            in_use = held or _attempt_of(made) in self._running
            found.append((Sandbox(notes[NAME], since, in_use), made))
        return found

    async def _wait_for_pods(self, cluster: "Cluster", *attempts: str) -> None:
        """A pod stays listed until its processes are dead, or for as long as its node is down."""
        if not attempts:
            return
        selector = f"{ATTEMPT} in ({','.join(attempts)})"
        with suppress(TimeoutError):
            async with asyncio.timeout(_REMOVAL_SECONDS):
                async for _ in polls():
                    if not await cluster.find("pods", labelSelector=selector):
                        return


def _attempt_of(made: dict[str, Any]) -> str:
    return str(made["metadata"].get("labels", {}).get(ATTEMPT, ""))


async def _delete(cluster: "Cluster", made: dict[str, Any]) -> None:
    # Unless told, the API server would leave a Job's pod running.
    options = {"propagationPolicy": "Background", "preconditions": {"uid": made["metadata"]["uid"]}}
    try:
        await cluster.ask("DELETE", f"jobs/{made['metadata']['name']}", options)
    except Refusal as refusal:
        # It is gone, or another has taken its name.
        if refusal.status not in (404, 409):
            raise
