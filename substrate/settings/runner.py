"""How a runner isolates workloads. It holds no secret, since a runner is given all of it."""

from contract.runs import Isolation
from substrate.settings.kubernetes import Kubernetes
from substrate.settings.microvm import MicroVm
from substrate.settings.values import Section


class RunnerSettings(Section):
    isolation: Isolation = "bubblewrap"
    """What a workload's commands [run in](runners.md)."""
    toolchains: tuple[str, ...] = ()
    """Folders, such as `/opt/node`, that bubblewrap and the microVM show read-only beside the
    system's programs. The `bin` folder of each is put on the PATH."""
    browser: str | None = None
    """The Chromium in which [the render gate](render-gate.md) draws, if it is not on the PATH. One
    outside `/usr` must lie in one of the `toolchains`."""
    microvm: MicroVm = MicroVm()
    kubernetes: Kubernetes = Kubernetes()
