"""Who is on the roster, and with what standing."""

from typing import Any, Literal, Self

from pydantic import model_validator

from contract.events.base import Payload, TextRef
from contract.vocabulary import (
    AgentKind,
    ArchiveReason,
    QuarantineReason,
)


class RosterAttested(Payload):
    """A commit passed its checks. The engine loads no other."""

    event_type = "roster.attested"
    commit: str
    revive: tuple[str, ...] = ()


class RosterLoaded(Payload):
    event_type = "roster.loaded"
    commit: str
    contract_version: int
    # Also `tools/NAME` and `skills/NAME`, for each that some agent names.
    framings: dict[str, TextRef]


class RendererPublished(Payload):
    """Visitors get this renderer from now on. It is that of an attested commit."""

    event_type = "renderer.published"
    commit: str
    renderer: str
    # By path. There are none for the stock renderer, which every process has.
    files: dict[str, TextRef]


class AgentDefined(Payload):
    schema_version = 2
    agent: str
    kind: AgentKind
    hue: int
    values: dict[str, int]
    description: TextRef
    persona: TextRef
    author: TextRef | None = None
    hook: str | None = None
    # Of the agent as it was read, so that a file which is only saved differently is no change.
    digest: str
    # Keys of `RosterLoaded.framings`.
    abilities: tuple[str, ...] | None = None

    @classmethod
    def upcast(cls, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        """Version 2 only added `abilities`, which is optional."""
        return stored


class AgentAdmitted(AgentDefined):
    event_type = "agent.admitted"
    standing: int


class AgentRevised(AgentDefined):
    event_type = "agent.revised"


class AgentQuarantined(Payload):
    event_type = "agent.quarantined"
    agent: str
    reason: QuarantineReason


class AgentArchived(Payload):
    """Its standing goes back to the reserve."""

    event_type = "agent.archived"
    agent: str
    reason: ArchiveReason
    rival: str | None = None


class AgentRevived(Payload):
    event_type = "agent.revived"
    agent: str
    standing: int


class StandingMoved(Payload):
    event_type = "standing.moved"
    tick: int
    thought: str
    reason: Literal["forecasts", "reversal", "grade"]
    moves: dict[str, int]

    @model_validator(mode="after")
    def _only_transfers(self) -> Self:
        if sum(self.moves.values()):
            raise ValueError("standing cannot be made or destroyed")
        return self
