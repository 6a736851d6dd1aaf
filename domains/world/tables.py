"""The world's one row, and its incidents."""

from datetime import datetime
from typing import Final, Literal, Protocol

from contract.control import IncidentKind
from substrate.db.columns import Json, projection


class WorldRow(Protocol):
    created_at: datetime
    standing_supply: int
    parameters: Json
    roster_commit: str | None
    attested_commit: str | None
    contract_version: int | None
    framings: Json
    revive: list[str]
    rung: str


world: Final = projection("world", WorldRow)


class IncidentRow(Protocol):
    seq: int
    kind: IncidentKind
    subject: str | None
    since: datetime
    until: datetime | None
    imposed_by: Literal["observer"] | None


incidents: Final = projection("incidents", IncidentRow)
