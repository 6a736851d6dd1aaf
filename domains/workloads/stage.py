"""One stage of an open workload, as the engine's and the broker's steps read and change it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.plans import Plan, PlanStage
from contract.text import printable
from contract.workload_steps import StageRef
from contract.workloads import ImplementerTurn
from domains.workloads.tables import StageRow, WorkloadRow, stages, workloads
from substrate.db.database import Database
from substrate.db.log import now


class StageFailed(Exception):
    """Ends a stage. `failure` may hold untrusted text, so it is kept out of the message."""

    def __init__(self, failure: str, **facts: object) -> None:
        super().__init__()
        self.facts = {"state": "failed", "failure": printable(failure), **facts}


@dataclass(frozen=True, repr=False)
class Stage:
    workload: WorkloadRow
    row: StageRow

    @cached_property
    def plan(self) -> Plan:
        return Plan.model_validate(self.workload.plan)

    @property
    def planned(self) -> PlanStage | None:
        """None for the verification."""
        return next(iter(self.plan.stages[self.row.number :]), None)

    @property
    def kind(self) -> str:
        return self.planned.kind if self.planned else "verify"

    @cached_property
    def turns(self) -> list[ImplementerTurn]:
        return list(map(ImplementerTurn.model_validate, self.row.turns or ()))

    @property
    def has_action_to_run(self) -> bool:
        return bool(self.turns) and self.turns[-1].result is None

    async def save(self, connection: AsyncConnection, **facts: Any) -> StageRow | None:
        """Its new row, or None if another attempt at the same step came first."""
        row = self.row
        its = stages.update().filter_by(workload=row.workload, number=row.number)
        moved = its.filter_by(version=row.version).values(version=row.version + 1, moved_at=now())
        return (await connection.execute(moved.values(facts).returning(stages))).first()

    async def outputs(self, connection: AsyncConnection) -> dict[str, str]:
        """By id, what each stage that it needs has printed or answered."""
        if not (self.planned and self.planned.needs):
            return {}
        theirs = select(stages.c.number, stages.c.log).where(
            stages.c.workload == self.row.workload,
            stages.c.number.in_(self.plan.needs[self.row.number]),
        )
        rows = await connection.execute(theirs.order_by(stages.c.number))
        return {self.plan.stages[number].id: log or "" for number, log in rows}


async def read_stage(database: Database, ref: StageRef) -> Stage | None:
    """None if its workload has ended, is being cancelled or was redacted."""
    wanted = select(workloads).filter_by(id=ref.workload, ended_at=None, cancelling=False)
    its = select(stages).filter_by(workload=ref.workload, number=ref.stage)
    async with database.autocommit() as connection:
        workload = (await connection.execute(wanted)).first()
        row = (await connection.execute(its)).first()
    return Stage(workload, row) if workload and row else None


async def fail_stage(database: Database, ref: StageRef, failure: str) -> None:
    if (stage := await read_stage(database, ref)) and stage.row.state in ("pending", "running"):
        async with database.autocommit() as connection:
            await stage.save(connection, job=None, **StageFailed(failure).facts)
