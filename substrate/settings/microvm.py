"""The settings of the microVM runner."""

from typing import Literal

from pydantic import Field

from substrate.settings.values import Section


class MicroVm(Section):
    """The [guest](runners.md#the-microvm) in which each job runs."""

    kernel: str = ""
    """The `boot/vmlinuz-VERSION` of Debian's cloud kernel, installed or only unpacked. By default
    it is the newest one in `/boot`."""
    root: str = ""
    """A folder that holds a whole system with `sh`, `git` and `tar`, such as an exported container.
    By default a guest has this host's programs."""
    accelerator: Literal["auto", "kvm", "tcg"] = "auto"
    """`tcg` emulates the processor, which is slow. `auto` uses it only where KVM does not work."""
    cpus: int = Field(2, ge=1, le=64)
    """Processors in each guest."""
    restore: bool = True
    """Whether a guest starts from a snapshot. If not, each one boots."""
