"""A workload, as the terminal shows it."""

from collections.abc import Iterator, Sequence
from typing import Final

from rich.console import RenderableType
from rich.text import Text

from contract.figures import counted, dollars, moment
from contract.runs import RunState
from contract.text import Untrusted, cleaned, quote_lines_for_terminal, shortened
from contract.wording.workload_wording import TIMED_OUT_STATUS
from contract.workloads import StageView, Verification, WorkloadSummary, WorkloadView
from human42.cli.layout import LABEL_WIDTH, Entry, entries

_COLOUR: Final[dict[RunState, str]] = {"completed": "green", "failed": "red"}
_FILES_SHOWN: Final = 20
_LAST_LINES: Final = 12


def listed(summary: WorkloadSummary) -> Text:
    state = (f"{summary.state:<9}", _COLOUR.get(summary.state, ""))
    where = f"{summary.repository} at {summary.base[:12]}"
    return Text.assemble(f"{summary.id}  ", state, f"  {moment(summary.asked_at)}  {where}")


def heading(view: WorkloadView) -> list[Entry]:
    network = ", with the network" if view.network else ""
    return [
        Entry("Workload", view.id),
        Entry("Base", f"{view.base[:12]} of {view.repository}{network}"),
    ]


def stage(view: StageView) -> Entry:
    facts: list[str] = [view.kind]
    if view.started_at and view.ended_at:
        facts.append(f"{(view.ended_at - view.started_at).total_seconds():.1f} s")
    facts += [counted(len(view.files), "file")] if view.files else []
    facts += [f"decision {view.decision}"] if view.decision else []
    never_ran = view.state == "cancelled" and not view.started_at
    state = Text("not started" if never_ran else view.state, _COLOUR.get(view.state, ""))
    failure = f". {_one_line(view.failure)}" if view.failure else ""
    return Entry("Stage", Text.assemble(f"{view.id}: ", state, f" ({', '.join(facts)}){failure}"))


def result(view: WorkloadView) -> Iterator[RenderableType]:
    for each in view.verifications:
        yield Entry("Verify", _verified(each))
        if not each.passed:
            yield from last_lines(each.log)
    if view.has_patch:
        yield from entries("Files", _some(view.files) or ["None is changed."])
    if view.cost_micros:
        yield Entry("Cost", dollars(view.cost_micros))
    yield Entry("State", Text(view.state, _COLOUR.get(view.state, "")))
    if view.waiting:
        yield Entry("", view.waiting)


def last_lines(log: Untrusted) -> list[str]:
    lines = quote_lines_for_terminal(Untrusted(log.unquoted.rstrip()))[-_LAST_LINES:]
    return [f"{'':{LABEL_WIDTH}} {line}" for line in lines]


def _verified(each: Verification) -> Text:
    why = "out of time" if each.status == TIMED_OUT_STATUS else f"status {each.status}"
    outcome = ("passed", "green") if each.passed else (f"failed ({why})", "red")
    return Text.assemble(outcome, f": {_one_line(shortened(each.command, 200))}")


def _some(files: Sequence[Untrusted]) -> list[str]:
    more = len(files) - _FILES_SHOWN
    return [*map(_one_line, files[:_FILES_SHOWN]), *([f"and {more:,} more"] if more > 0 else [])]


def _one_line(text: Untrusted) -> str:
    """A second line could pass for one of ours."""
    return " ".join(cleaned(text.unquoted).unquoted.split())
