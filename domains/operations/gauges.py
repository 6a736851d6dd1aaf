"""The figures of the whole world that an operator is paged on.

Each but a cap is given even while it is zero, so that a missing one means that nothing is
reporting. No query grows with the world's history.
"""

import shutil
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Final, get_args

from sqlalchemy import func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.control import IncidentKind
from contract.vocabulary import SubCap
from domains.budget.queries import BudgetSnapshot, read_budget_snapshot
from domains.committees.tables import ticks
from domains.decisions.tables import decisions
from domains.operations.condition import read_condition
from domains.operations.digests import read_birth
from domains.operations.recovery import read_recovery
from domains.thoughts.tables import thoughts
from domains.world.queries import PROCESSES, Process, absent_processes, open_incidents
from substrate.db.log import head_seq, now
from substrate.db.tables import events
from substrate.settings.folders import Folders
from substrate.telemetry.gauges import Reading

_BACKLOGS: Final = ("moderating", "assessing", "pooled", "deliberating", "decision")
_WATCHED: Final[tuple[Process, ...]] = (*PROCESSES, "runner")


async def read_gauges(connection: AsyncConnection, folders: Folders) -> list[Reading]:
    absent = await absent_processes(connection, _WATCHED)
    incidents = Counter(each.kind for each in await open_incidents(connection))
    size = select(func.pg_database_size(func.current_database()))
    return [
        Reading("human42.tick", await connection.scalar(select(func.max(ticks.c.number))) or 0),
        Reading("human42.events", await head_seq(connection)),
        Reading("human42.can_think", int((await read_condition(connection)).can_think)),
        *(
            Reading("human42.process.present", int(each not in absent), {"process": each})
            for each in _WATCHED
        ),
        *(
            Reading("human42.incidents.open", incidents[kind], {"kind": kind})
            for part in get_args(IncidentKind)
            for kind in get_args(part)
        ),
        *await _backlogs(connection),
        *_money_and_models(await read_budget_snapshot(connection)),
        *await _copies(connection),
        Reading("human42.database.size", await connection.scalar(size) or 0),
        Reading("human42.disk.free", shutil.disk_usage(folders.home).free),
    ]


async def _backlogs(connection: AsyncConnection) -> list[Reading]:
    # From when it was last opened, since a thought that was overturned has not waited all along.
    opened_at = select(events.c.occurred_at).where(events.c.seq == thoughts.c.opened_seq)
    of_thoughts = (
        select(thoughts.c.stage, func.count(), func.min(opened_at.scalar_subquery()))
        .where(thoughts.c.closed_seq.is_(None))
        .group_by(thoughts.c.stage)
    )
    of_decisions = select(literal("decision"), func.count(), func.min(decisions.c.asked_at)).where(
        decisions.c.closed_at.is_(None)
    )
    rows = await connection.execute(of_thoughts.union_all(of_decisions))
    found = {stage: (count, oldest) for stage, count, oldest in rows}
    readings = []
    for stage in _BACKLOGS:
        count, oldest = found.get(stage, (0, None))
        readings += [
            Reading("human42.backlog", count, {"stage": stage}),
            Reading("human42.backlog.age", _age_seconds(oldest) if oldest else 0, {"stage": stage}),
        ]
    return readings


def _money_and_models(budget: BudgetSnapshot) -> Iterator[Reading]:
    books, caps = budget.books, budget.parameters.caps
    spent_and_cap: dict[str, tuple[int, int | None]] = {
        "month": (sum(books.month_micros.values()), caps.monthly_micros),
        "day": (books.day_micros, caps.daily_micros),
        **{
            name: (books.spent_micros(name), caps.sub_cap_micros(name)) for name in get_args(SubCap)
        },
    }
    for name, (spent_micros, cap_micros) in spent_and_cap.items():
        yield Reading("human42.budget.spent", spent_micros, {"cap": name})
        if cap_micros:
            yield Reading("human42.budget.cap", cap_micros, {"cap": name})
    yield Reading("human42.hibernating", int(budget.plan.rung == "hibernation"))
    for model in budget.parameters.models:
        troubled = model.name in budget.troubles
        yield Reading("human42.model.set_aside", int(troubled), {"model": model.name})


async def _copies(connection: AsyncConnection) -> list[Reading]:
    """A copy that was never made is as old as the world."""
    recovery, born_at = await read_recovery(connection), await read_birth(connection)
    verified = {"local": None} | {each.place: each.verified_at for each in recovery.copies}
    return [
        Reading("human42.drill.failed", int(bool(recovery.drill and not recovery.drill.passed))),
        *(
            Reading("human42.snapshot.age", _age_seconds(at or born_at), {"place": place})
            for place, at in verified.items()
        ),
    ]


def _age_seconds(since: datetime) -> int:
    return max(int((now() - since).total_seconds()), 0)
