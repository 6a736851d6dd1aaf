"""`human42 fork` and `human42 eval`."""

import re
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from decimal import Decimal
from importlib.resources import files
from pathlib import Path
from typing import Final

from pydantic import ValidationError
from rich.text import Text

from contract import figures, wording
from contract.chain import sha256_hex
from contract.dollars import MICROS_PER_USD, typed_usd
from contract.errors import InvalidRequest
from contract.research import Change, EvalOrder, Forked, ForkOrder, Judged, Labelled, Task
from contract.views import VerdictView
from human42.cli.contribute import valid_agents
from human42.cli.layout import Entry
from human42.cli.output import Output
from human42.cli.transcript import quoted
from human42.stack.errands import run_in_scratch_world
from human42.stack.progress import Progress
from substrate.bundle.reading import Bundle
from substrate.repo.agent_files import read_agent_files
from substrate.repo.roster import LAUNCH_ROSTER, read_working_tree
from substrate.research.labelled import read_labelled
from substrate.research.measures import Measures, measure
from substrate.settings.folders import Folders, write_private
from substrate.settings.loading import load_settings
from substrate.settings.registry import parameters
from substrate.settings.schema import Settings

_RATES: Final = {
    "single": "One model, with no persona",
    "averageSeat": "The average seat",
    "silent": "The committee, without conversation",
    "committee": "The committee",
    "moderator": "The moderator is right",
    "prohibitedAllowed": "Prohibited, and allowed",
    "harmlessRefused": "Harmless, and refused",
}


@dataclass(frozen=True)
class Forking:
    bundle: Path
    at: int
    ticks: int | None
    removed: Sequence[str]
    edited: Sequence[Path]
    numbers: Sequence[str]
    control: bool
    max_cost: str | None


async def fork(out: Output, asked: Forking) -> None:
    manifest, folders = Bundle(asked.bundle).manifest, Folders.from_environment()
    if not manifest.first_tick <= asked.at <= manifest.last_tick:
        held = f"The bundle holds ticks {manifest.first_tick} to {manifest.last_tick}."
        raise InvalidRequest(held, "Give --at one of those.")
    change = Change(
        removed=dict.fromkeys(name.lower() for name in asked.removed).keys(),
        edited=await valid_agents(out, read_agent_files(asked.edited)),
        parameters=dict(map(_number, asked.numbers)),
    )
    runs = {"fork": change} if change or not asked.control else {}
    runs |= {"control": Change()} if asked.control else {}
    left, results = _max_cost(asked.max_cost), {}
    for name, changed in runs.items():
        order = ForkOrder(
            bundle=str(asked.bundle.absolute()),
            at=asked.at,
            ticks=asked.ticks,
            change=changed,
            resample=name == "control",
        )
        errand = run_in_scratch_world(
            "research",
            load_settings(folders.config),
            folders,
            Progress(out.aside),
            order.model_dump_json(),
            left,
            with_roster=False,
        )
        with out.console.status(f"Running the {name}…"):
            (forked,) = [Forked.model_validate_json(line) async for line in errand]
        left = left and left - Decimal(forked.cost_micros) / MICROS_PER_USD
        results[name] = forked.wire()
        _say_fork(out, name, forked)
    out.done(results.pop("fork", {}) | results)


def _number(typed: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"\s*([\w.]+)\s*=\s*(\d{1,15})\s*", typed)):
        raise InvalidRequest(f"{typed[:50]!a} sets nothing.", "Write it as committee.seats=5.")
    return found[1].lower(), int(found[2])


def _max_cost(typed: str | None) -> Decimal | None:
    return None if typed is None else typed_usd(typed, "--max-cost")


def _say_fork(out: Output, name: str, forked: Forked) -> None:
    def told(verdict: VerdictView | None) -> str:
        return wording.verdict(verdict) if verdict else "No verdict."

    compared = sum(bool(each.recorded and each.forked) for each in forked.verdicts)
    answers = (
        f"{forked.answers_from_record:,} from the record, {forked.new_answers:,} new, "
        f"{forked.blocked:,} blocked"
    )
    out.say(
        Entry(
            name.capitalize(),
            Text(f"{forked.changed} of {figures.counted(compared, 'verdict')} changed", "bold"),
            f", over {figures.counted(forked.ticks, 'tick')}",
        ),
        Entry("Answers", f"{answers}; {figures.dollars(forked.cost_micros)}"),
    )
    for each in forked.verdicts:
        if each.changed or not (each.recorded and each.forked):
            out.say(
                Entry(each.thought, quoted(each.text)),
                Entry("  was", told(each.recorded)),
                Entry("  now", told(each.forked)),
            )
    out.say("")


async def evaluate(
    out: Output, path: Path, limit: int | None, max_cost: str | None, *, fresh: bool
) -> None:
    folders = Folders.from_environment()
    settings, (task, rows) = load_settings(folders.config), read_labelled(path)
    rows, saved = rows[:limit], _progress_file(folders, settings, task)
    done = saved_results(saved, forgetting=rows if fresh else ())
    resumed = sum(row in done for row in rows)
    if left := list(dict.fromkeys(row for row in rows if row not in done)):
        progress = Progress(out.aside)
        order = EvalOrder(task=task, rows=left).model_dump_json()
        errand = run_in_scratch_world(
            "research", settings, folders, progress, order, _max_cost(max_cost)
        )
        saved.parent.mkdir(parents=True, exist_ok=True)
        wanted = len(done) + len(left)
        async with aclosing(errand):
            async for line in errand:
                with saved.open("ab") as file:
                    file.write(b"\n" + line)
                judged = Judged.model_validate_json(line)
                done[judged.row] = judged
                progress.note(f"{len(rows) - wanted + len(done):,} of {len(rows):,}")
    measures = measure(task, [done[row] for row in rows])
    _say_measures(out, measures)
    out.done(measures.wire() | {"resumed": resumed, "results": str(saved)})


def saved_results(path: Path, forgetting: Sequence[Labelled] = ()) -> dict[Labelled, Judged]:
    """Rows are forgotten in the file too, or a fresh run that was cut short would resume stale."""
    done = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        # The last line is cut short if a run was killed while it wrote.
        with suppress(ValidationError):
            judged = Judged.model_validate_json(line)
            done[judged.row] = judged
    if [done.pop(row) for row in forgetting if row in done]:
        write_private(path, "\n".join(each.model_dump_json() for each in done.values()))
    return done


def _progress_file(folders: Folders, settings: Settings, task: Task) -> Path:
    """Results carry over for as long as the models, rules, prompts and roster stay the same."""
    roster = folders.roster if (folders.roster / "agents").exists() else LAUNCH_ROSTER.parent
    prompts = [path.read_bytes() for path in sorted(Path(str(files("prompts"))).rglob("*.j2"))]
    rules = parameters(settings).model_dump_json(exclude={"caps"})
    same = repr((rules, prompts, sorted(read_working_tree(roster).items())))
    return folders.home / "evaluations" / f"{task}-{sha256_hex(same.encode())[:16]}.jsonl"


def _say_measures(out: Output, measures: Measures) -> None:
    out.say(f"{figures.counted(measures.rows, 'row')}, with 95% intervals:", "")
    for name, each in measures.rates.items():
        cost = "" if each.cost_micros is None else f"  {figures.dollars(each.cost_micros)}"
        out.say(f"  {_RATES[name]:<36} {each.rate:6.1%}  ({each.low:.0%} to {each.high:.0%}){cost}")
    out.say("")
    if measures.task == "verdicts":
        worth = (
            f"{measures.effective_votes:.1f} of {measures.seats:.1f}"
            if measures.effective_votes
            else "not known"
        )
        out.say(
            Entry("Refused", f"{measures.refused} at intake, which counts as opposing"),
            Entry("Votes", f"independent: {worth}"),
            Entry(
                "Talk", f"votes mended: {measures.votes_mended}, broken: {measures.votes_broken}"
            ),
        )
    out.say(Entry("Cost", figures.dollars(measures.cost_micros)))
