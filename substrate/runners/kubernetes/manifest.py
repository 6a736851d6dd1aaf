"""The Job that is made for a job. It holds the limits, but none of the job's text or files."""

import secrets
from importlib.resources import files
from math import ceil
from typing import Any, Final

from substrate.runners.host_view import HOME, job_environment
from substrate.runners.runner import SCRATCH, TREE, Job
from substrate.settings.kubernetes import Kubernetes

WORLD: Final = "human42/world"
# Tells a Job and its pod from earlier ones of the same name.
ATTEMPT: Final = "human42/attempt"
NETWORK: Final = "human42/network"
NAME: Final = "human42/name"
HELD_UNTIL: Final = "human42/held-until"

PREPARE, JOB, COLLECTOR = "prepare", "job", "collector"
CONTROL: Final = "/control"
# As lines of base64 this stays under the 10 MiB at which a kubelet rotates a log by default.
LOGGED_BYTES: Final = 4_000_000

# `prepare.sh` makes these parts of the one volume.
_WRITABLE: Final = {
    "scratch": SCRATCH,
    "home": HOME,
    "tmp": "/tmp",  # noqa: S108
    "var-tmp": "/var/tmp",  # noqa: S108
    "shm": "/dev/shm",  # noqa: S108
}
_TTL_SECONDS: Final = 300
# The collector's processes and those of `job.sh`, which share the job's user id.
_OWN_PROCESSES: Final = 7
_OWN_MEMORY_BYTES: Final = 128 << 20
_OWN_DISK_BYTES: Final = 32 << 20
_BLOCK_BYTES: Final = 4096


def labels_of(job: Job, world: str, attempt: str) -> dict[str, str]:
    return {
        "app.kubernetes.io/managed-by": "human42",
        WORLD: world,
        ATTEMPT: attempt,
        NETWORK: "granted" if job.network else "denied",
    }


def collection_seconds(settings: Kubernetes) -> int:
    """How long a result waits in its pod."""
    return ceil(settings.outage_seconds) + 120


def manifest(
    job: Job, name: str, labels: dict[str, str], held_until: str, settings: Kubernetes
) -> dict[str, Any]:
    seconds = settings.start_seconds + job.limits.seconds + collection_seconds(settings)
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": f"h42-{name}-{labels[WORLD]}",
            "labels": labels,
            "annotations": {NAME: name, HELD_UNTIL: held_until},
        },
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": ceil(seconds),
            "ttlSecondsAfterFinished": _TTL_SECONDS,
            "template": {"metadata": {"labels": labels}, "spec": _pod(job, settings)},
        },
    }


def _pod(job: Job, settings: Kubernetes) -> dict[str, Any]:
    first, last = settings.user_ids
    # A pod has no limit on processes, but a user id has, across its node.
    user = first + secrets.randbelow(last - first + 1)
    probed = settings.probe_network and not job.network
    probe = (settings.probe_address or "service") if probed else "none"
    mounts = [_mount("writable", "/writable"), _mount("control", CONTROL)]
    return {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "runtimeClassName": settings.runtime_class,
        "imagePullSecrets": [{"name": name} for name in settings.image_pull_secrets],
        "nodeSelector": settings.node_selector,
        "tolerations": [{"key": key, "operator": "Exists"} for key in settings.tolerations],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": user,
            "runAsGroup": user,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumes": [
            {"name": "tree", "emptyDir": {}},
            {"name": "control", "emptyDir": {}},
            # In memory a write past the size fails. On disk it would only be noticed later.
            {
                "name": "writable",
                "emptyDir": {"medium": "Memory", "sizeLimit": str(max(job.limits.disk_bytes, 1))},
            },
        ],
        "initContainers": [_container(PREPARE, [probe], mounts, _own_resources(job), settings)],
        "containers": [_job(job, settings), _collector(job, settings)],
    }


def _job(job: Job, settings: Kubernetes) -> dict[str, Any]:
    limits = job.limits
    mounts = [
        _mount("tree", TREE, readOnly=True),
        _mount("control", CONTROL, readOnly=True),
        *(_mount("writable", path, subPath=part) for part, path in _WRITABLE.items()),
    ]
    # What it writes is charged to its memory.
    memory_bytes = limits.memory_bytes + limits.disk_bytes
    resources = _resources(
        settings.millicores // 4, settings.millicores, memory_bytes, _OWN_DISK_BYTES
    )
    # The volume fills before a file reaches this size.
    file_blocks = (limits.disk_bytes + 2 * _BLOCK_BYTES) // 512
    arguments = [limits.processes + _OWN_PROCESSES, file_blocks]
    # The image has its own PATH.
    environment = {name: value for name, value in job_environment(()).items() if name != "PATH"}
    return _container(JOB, arguments, mounts, resources, settings) | {
        "workingDir": SCRATCH,
        "env": [{"name": name, "value": value} for name, value in environment.items()],
    }


def _collector(job: Job, settings: Kubernetes) -> dict[str, Any]:
    limits = job.limits
    mounts = [
        _mount("tree", TREE),
        _mount("control", CONTROL),
        _mount("writable", SCRATCH, subPath="scratch", readOnly=True),
    ]
    # Together more than `BoundedOutput` keeps, so that it marks the gap.
    kept = limits.output_bytes // 4 + 1, limits.output_bytes
    arguments = [max(ceil(limits.seconds), 1), *kept, limits.artifact_bytes, LOGGED_BYTES]
    arguments.append(collection_seconds(settings))
    return _container(COLLECTOR, arguments, mounts, _own_resources(job), settings)


def _own_resources(job: Job) -> dict[str, Any]:
    limits = job.limits
    sizes = [*map(len, job.files.values()), len(job.given.encode())]
    # Each file may have a folder of its own, and the output is on disk twice and in the log.
    disk_bytes = sum(size + 2 * _BLOCK_BYTES for size in sizes) + _OWN_DISK_BYTES
    disk_bytes += limits.artifact_bytes + 5 * limits.output_bytes
    return _resources(50, 1000, _OWN_MEMORY_BYTES + 2 * limits.output_bytes, disk_bytes)


def _resources(
    reserved_millicores: int, millicores: int, memory_bytes: int, disk_bytes: int
) -> dict[str, Any]:
    space = {"memory": str(memory_bytes), "ephemeral-storage": str(disk_bytes)}
    return {
        "requests": {"cpu": f"{reserved_millicores}m", **space},
        "limits": {"cpu": f"{millicores}m", **space},
    }


def _mount(volume: str, path: str, **options: str | bool) -> dict[str, Any]:
    return {"name": volume, "mountPath": path, **options}


def _container(
    name: str,
    arguments: list[Any],
    mounts: list[dict[str, Any]],
    resources: dict[str, Any],
    settings: Kubernetes,
) -> dict[str, Any]:
    script = files(__package__).joinpath(f"{name}.sh").read_text("utf-8")
    return {
        "name": name,
        "image": settings.image,
        # Kubernetes expands $(NAME) in a command, and turns $$ back into $.
        "command": [
            str(word).replace("$", "$$") for word in ("sh", "-c", script, "sh", *arguments)
        ],
        "workingDir": "/",
        "volumeMounts": mounts,
        "resources": resources,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }
