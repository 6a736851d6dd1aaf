"""What is recorded of attested commits, installed releases and deploys."""

from typing import Final, Literal

from pydantic import ConfigDict

from contract.shape import Instant, Shape

DeployStep = Literal[
    "installing",
    "checking",
    # For `up` to take it over.
    "waiting",
    "stopping",
    # The new release is running, closed and held, and the world's data has been copied.
    "probation",
    "deployed",
    # The world's data was never touched.
    "failed",
    "rolled_back",
]
OUTCOMES: Final[tuple[DeployStep, ...]] = ("deployed", "failed", "rolled_back")


class Record(Shape):
    """The plain installation reads what later releases write, so fields may only be added."""

    model_config = ConfigDict(extra="ignore")


class Attestation(Record):
    commit: str
    attested_at: Instant
    withdrawn_at: Instant | None = None


class CheckRun(Record):
    command: str
    # None if it was stopped for taking too long.
    status: int | None
    took_ms: int


class Release(Record):
    """One installation of one commit. It is recorded once its checks have run."""

    name: str
    commit: str
    repository: str
    checks: tuple[CheckRun, ...]


class Deploy(Record):
    # Also names its release, and its log.
    name: str
    # None for a return to the plain installation.
    commit: str | None = None
    step: DeployStep
    started_at: Instant
    ended_at: Instant | None = None
    reason: str | None = None

    @property
    def release(self) -> str | None:
        return self.name if self.commit else None

    @property
    def has_ended(self) -> bool:
        return self.step in OUTCOMES


class DeployHistory(Record):
    # The names of releases. None is the plain installation.
    current: str | None = None
    previous: str | None = None
    # The oldest first.
    deploys: tuple[Deploy, ...] = ()

    @property
    def latest(self) -> Deploy | None:
        return self.deploys[-1] if self.deploys else None
