"""The limits of workloads."""

from decimal import Decimal
from typing import Final

from pydantic import Field

from substrate.settings.values import Section, Usd

COMMAND_MAX_SECONDS: Final = 21_600


class Workloads(Section):
    seconds: int = Field(600, ge=1, le=COMMAND_MAX_SECONDS)
    """How long one command may run."""
    memory_mb: int = Field(2000, ge=50, le=1_000_000)
    """The memory of all of a stage's processes."""
    disk_mb: int = Field(1000, ge=10, le=1_000_000)
    """All that a stage can write, with its copy of the repository."""
    processes: int = Field(512, ge=16, le=100_000)
    """A stage's processes and threads."""
    parallel: int = Field(8, ge=1, le=16)
    """Stages of one workload that run at once."""
    at_once: int = Field(3, ge=1, le=5)
    """Workloads that run at once. The rest are pending."""
    purse_usd: Usd = Decimal(1)
    """What a workload's `infer` and `implement` stages may spend together, and each `decide`."""
    implementer_steps: int = Field(40, ge=1, le=80)
    """The actions that the implementer may take in one stage."""
