"""Calls, money, and how the models are faring."""

from typing import Any, Literal

from contract.events.base import Payload
from contract.shape import Instant
from contract.vocabulary import Failure, ModelRole, Rung, SubCap


class CallRecorded(Payload):
    """A vote's calls are logged when its ballot closes, since their cost hints at its length."""

    event_type = "call.recorded"
    call: str
    purpose: str
    role: ModelRole
    sub_cap: SubCap
    model: str
    provider: str
    outcome: Literal["ok"] | Failure
    reserved_micros: int
    cost_micros: int
    issued_at: Instant
    returned_at: Instant
    digest: str
    thought: str | None = None
    tick: int | None = None
    agent: str | None = None
    decision: str | None = None


class ModelLost(Payload):
    event_type = "model.lost"
    model: str
    reason: Failure


class ModelDemoted(Payload):
    """Too many of its replies failed the schema, so it is failed over."""

    event_type = "model.demoted"
    model: str
    replies: int
    invalid: int


class ModelRecovered(Payload):
    event_type = "model.recovered"
    model: str


class ProviderSuspended(Payload):
    """It billed more than was reserved. The amounts follow in the call's own record."""

    event_type = "provider.suspended"
    schema_version = 2
    provider: str
    call: str
    # The one model that is set aside. Without one, it is all of the provider's.
    model: str | None = None

    @property
    def subject(self) -> str:
        return f"{self.provider}/{self.model}" if self.model else self.provider

    @classmethod
    def upcast(cls, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        """Version 2 only added `model`, which is optional."""
        return stored


class ProviderResumed(Payload):
    event_type = "provider.resumed"
    # The subject of the suspension: a provider, or one of its models.
    provider: str


class LadderStepped(Payload):
    event_type = "ladder.stepped"
    rung: Rung
    previous: Rung
    allowance_micros: int


class BreakerTripped(Payload):
    event_type = "breaker.tripped"
    breaker: SubCap | Literal["day"]
    spent_micros: int
    cap_micros: int
