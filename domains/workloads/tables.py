"""Workloads and their stages. They are private, so the log cannot rebuild them."""

from datetime import datetime
from typing import Final, Protocol

from contract.runs import RunState
from substrate.db.columns import Json, table


class WorkloadRow(Protocol):
    id: str
    key: str | None
    thought: str | None
    repository: str
    # None for one that only drafts a plan.
    base: str | None
    # The digests of its repository's parts, which are kept while it is open.
    archive: list[str]
    plan: Json
    network: bool
    seconds: int | None
    purse_micros: int | None
    # From the purse, which leaves out its decisions.
    spent_micros: int
    state: RunState
    cancelling: bool
    asked_at: datetime
    ended_at: datetime | None


workloads: Final = table("workloads", WorkloadRow)


class StageRow(Protocol):
    workload: str
    number: int
    # Rises with each change, so that work begun at an earlier one is void.
    version: int
    state: RunState
    started_at: datetime | None
    moved_at: datetime | None
    # The request that a runner has yet to answer, and how many it has left unanswered.
    job: Json
    losses: int
    # For a model: the changes so far or, for the implementer and a draft, the names of the files.
    briefing: str | None
    turns: Json
    decision: str | None
    status: int | None
    log: str | None
    failure: str | None
    # Its own changes. The verification's are the whole workload's.
    patch: bytes | None
    files: list[str] | None
    verifications: Json


stages: Final = table("workload_stages", StageRow)
