"""The agents and their standing."""

from datetime import datetime
from typing import Final, Protocol

from contract.vocabulary import AgentKind, AgentStatus
from substrate.db.columns import Json, projection


class AgentRow(Protocol):
    name: str
    kind: AgentKind
    hue: int
    weights: Json
    description_id: str
    persona_id: str
    author_id: str | None
    hook: str | None
    digest: str
    standing: int
    status: AgentStatus
    reason: str | None
    abilities: list[str]


agents: Final = projection("agents", AgentRow)


class StandingRow(Protocol):
    agent: str
    seq: int
    at: datetime
    standing: int


standings: Final = projection("standings", StandingRow)
