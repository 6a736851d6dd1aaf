"""What can go wrong. Each fault holds for as long as its block, and then mends its own cause."""

import asyncio
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import psutil
from temporalio.service import RPCError

from tests.support.provider import Gate, Raw, completion
from tests.support.world import is_alive

PROCESSES = ("engine", "broker", "api", "gate", "runner", "postgres", "temporal")
_DISK_MB = 1500


@contextmanager
def small_disk(home, megabytes=_DISK_MB):
    """Yields whether the folder is now on a disk of its own, which only root may make."""
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=0700", "chaos", home]
    mounted = subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", home], check=True)


def catalogue(*, own_disk):
    """Those that the first release can meet too."""
    faults = {f"kill {name}": partial(signalled, name, signal.SIGKILL) for name in PROCESSES}
    faults |= {
        "stop postgres": partial(signalled, "postgres", signal.SIGINT),
        "stop temporal": partial(signalled, "temporal", signal.SIGTERM),
        "freeze postgres": partial(frozen, "postgres"),
        "freeze temporal": partial(frozen, "temporal"),
        "cut off the runner": partial(frozen, "runner"),
        "kill everything": partial(power_cut, keep_temporal=True),
        "kill everything and lose Temporal's state": partial(power_cut, keep_temporal=False),
        "terminate the workflows": terminated,
        "provider is down": provider_down,
        "Stripe answers 429": stripe_limits,
        "provider hangs": provider_hangs,
        "provider answers 503": partial(provider_says, Raw({}, 503)),
        "provider hides a 429 in a 200": partial(provider_says, Raw({"error": {"code": 429}})),
        "provider talks nonsense": partial(provider_says, completion("{oh", usage=None)),
    }
    return faults | ({"fill the disk": disk_full} if own_disk else {})


def later_catalogue():
    return {
        "chat is down": chat_down,
        "kill the relay": lambda scene: scene.relay.killed(),
        "kill the server of tools": lambda scene: scene.tool_server.killed(),
    }


def all_are_alive(scene):
    """They may still be starting. To kill one that is dead would be no fault at all."""
    with suppress(psutil.NoSuchProcess, StopIteration):
        return all(is_alive(scene.world.process(name)) for name in PROCESSES)
    return False


def can_go_together(one, other):
    """Two faults of one part would hide each other, and so would any beside a power cut."""
    # Temporal cannot record a termination on a full disk.
    if {one, other} == {"terminate the workflows", "fill the disk"}:
        return False
    parts = _part_of(one), _part_of(other)
    return parts[0] != parts[1] and "everything" not in parts


def _part_of(fault):
    words = fault.replace("workflows", "temporal").split()
    return next((part for part in ("everything", "provider", *PROCESSES) if part in words), fault)


@contextmanager
def signalled(name, number, scene):
    # Or else it would start the process again at once.
    supervisor = psutil.Process(scene.world.supervisor.pid)
    supervisor.suspend()
    try:
        with suppress(psutil.NoSuchProcess):
            scene.world.process(name).send_signal(number)
        yield
    finally:
        supervisor.resume()


@contextmanager
def frozen(name, scene):
    with ExitStack() as stack:
        # It may still be dead from the fault before.
        with suppress(psutil.NoSuchProcess):
            stack.enter_context(scene.world.frozen(name))
        yield


@contextmanager
def power_cut(scene, *, keep_temporal):
    scene.world.kill_everything()
    if not keep_temporal:
        shutil.rmtree(scene.world.home / "temporal")
    yield
    scene.world.start()


@contextmanager
def terminated(scene):
    async def terminate_all():
        client = await scene.world.temporal()
        async for run in client.list_workflows("ExecutionStatus = 'Running'"):
            with suppress(RPCError):
                await client.get_workflow_handle(run.id).terminate()

    # Temporal may still be coming back from the fault before.
    with suppress(RuntimeError, RPCError):
        asyncio.run(terminate_all())
    yield


@contextmanager
def provider_down(scene):
    scene.provider.stop()
    yield
    scene.provider.start()


@contextmanager
def provider_hangs(scene):
    with provider_says(gate := Gate(0, lambda call: Raw({}, 504)), scene):
        yield
    gate.open()


@contextmanager
def provider_says(reply, scene):
    scene.provider.trouble = reply
    yield
    scene.provider.trouble = None


@contextmanager
def stripe_limits(scene):
    scene.stripe.fault = lambda path: 429
    yield
    scene.stripe.fault = lambda path: None


@contextmanager
def chat_down(scene):
    for platform in scene.platforms:
        platform.is_down = True
    yield
    for platform in scene.platforms:
        platform.is_down = False


@contextmanager
def disk_full(scene):
    ballast = scene.world.home / "ballast"
    with suppress(OSError), ballast.open("wb") as file:
        for _ in range(_DISK_MB):
            file.write(bytes(2**20))
    yield
    ballast.unlink()
