"""Tasks, their approval codes, and what the mirror has shown of them."""

from datetime import datetime
from typing import Final, Protocol

from contract.tasks import TaskStage
from substrate.db.columns import projection, table


class ApprovalCodeRow(Protocol):
    code: str
    thought: str
    offer_seq: int


approval_codes: Final = table("approval_codes", ApprovalCodeRow)


class TaskRow(Protocol):
    thought: str
    number: int
    kind: str
    stage: TaskStage
    opened_seq: int
    changed_seq: int
    changed_at: datetime
    base: str | None
    hold: str | None
    grade_after_tick: int | None


tasks: Final = projection("tasks", TaskRow)


class PictureRow(Protocol):
    thought: str
    number: int
    digest: str
    content: bytes
    kept_at: datetime


pictures: Final = table("pictures", PictureRow)


class MirrorRow(Protocol):
    repository: str
    commit: str | None
    failure: str | None
    failed_at: datetime | None
    paused_until: datetime | None


mirrors: Final = table("mirrors", MirrorRow)


class MirroredRow(Protocol):
    repository: str
    thought: str
    number: int
    item: int | None
    commit: str | None
    version: int
    closed: bool
    blanked: bool


mirrored: Final = table("mirrored", MirroredRow)
