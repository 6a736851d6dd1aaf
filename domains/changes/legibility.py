"""Reads what the observatory's signals are computed from."""

from dataclasses import dataclass
from typing import Final, get_args

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.render import Side
from contract.signals import LegibilityView, Signal
from domains.changes.queries import read_tasks
from domains.observatory.tables import answer_tallies
from mind.legibility import Tally, could_be_chance, measure_display
from mind.tasks import Task
from substrate.db.tables import events

_GATE_RUNS_READ: Final = 50


@dataclass(frozen=True)
class Comparison:
    """The signals of the renderer that a patch replaces, and of the one that it makes."""

    task: Task
    tallies: tuple[Tally, Tally]

    @property
    def before(self) -> dict[Signal, int]:
        return measure_display(self.tallies[0], self.task, "before")

    @property
    def after(self) -> dict[Signal, int]:
        return measure_display(self.tallies[1], self.task, "after")

    @property
    def telling(self) -> dict[Signal, tuple[int, int]]:
        """Those that were measured on both sides, less any whose move could be chance."""
        before, after = self.before, self.after
        return {
            signal: (before[signal], after[signal])
            for signal in before
            if signal in after and not could_be_chance(signal, self.task, *self.tallies)
        }


async def read_comparison(connection: AsyncConnection, task: Task) -> Comparison:
    if (rendered := task.rendered) is None:
        return Comparison(task, (Tally(), Tally()))
    before, after = [await _tally(connection, rendered.renderer(s)) for s in get_args(Side)]
    return Comparison(task, (before, after))


async def read_legibility(connection: AsyncConnection, renderer: str) -> LegibilityView:
    """The gate's and the grader's signals are from the latest patch to or from this renderer."""
    runs = select(events.c.thought).filter_by(type=e.TaskRendered.event_type)
    thoughts = await connection.scalars(runs.order_by(events.c.seq.desc()).limit(_GATE_RUNS_READ))
    tasks = await read_tasks(connection, set(thoughts))
    tally = await _tally(connection, renderer)
    signals = measure_display(tally, None, "after")
    for task in sorted(tasks, key=lambda each: each.seq_of(e.TaskRendered)):
        for side in get_args(Side):
            if task.rendered and task.rendered.renderer(side) == renderer:
                signals |= measure_display(tally, task, side)
    return LegibilityView(renderer=renderer, signals=signals, answers=tally.total)


async def _tally(connection: AsyncConnection, renderer: str) -> Tally:
    row = (await connection.execute(select(answer_tallies).filter_by(renderer=renderer))).first()
    return Tally(row.correct, row.correct + row.wrong + row.unsure) if row else Tally()
