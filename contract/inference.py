"""What passes between the gate and an inference host."""

from typing import Final

from pydantic import Field

from contract.shape import Shape

# A host that is not heard from for this long loses its job to the next that asks.
LEASE_SECONDS: Final = 10
PULL_SECONDS: Final = 3


class Pull(Shape):
    """An inference host's request for work."""

    # The model that the host has in memory, whose jobs it gets first.
    loaded: str | None = Field(None, max_length=200, pattern=r"^[\x21-\x7e]+$")


class Lease(Shape):
    """A host's claim on one job."""

    job: str = Field(pattern=r"^[0-9a-z]{1,64}$")
    # Counts the times that the job was handed out, so that an earlier holder is told from this one.
    handing: int = Field(ge=1, lt=2**31)


class Job(Shape):
    """A model call for an inference host to make."""

    lease: Lease
    model: str
    request: str = Field(repr=False)


class Progress(Shape):
    lease: Lease
    loading: bool


class Answer(Shape):
    lease: Lease
    status: int = Field(ge=200, le=599)
    reply: str = Field(repr=False)
