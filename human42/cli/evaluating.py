"""`human42 eval`."""

import json
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Final

from pydantic import ValidationError
from rich.table import Table
from rich.text import Text

from contract import figures
from contract.chain import sha256_hex
from contract.dollars import typed_usd
from contract.errors import InvalidRequest
from contract.research import EvalOrder, Judged, Labelled, Task
from domains.research.flat_files import ANSWER_COLUMNS, SUFFIXES, answer_rows, write_table
from domains.research.labelled import read_labelled
from domains.research.measures import Measures, Rate, measure
from domains.roster.repository import LAUNCH_ROSTER
from human42.cli.layout import Entry, entries
from human42.cli.output import Output, has_place
from human42.stack.one_off_workers import run_in_scratch_world
from human42.stack.progress import Progress
from substrate.git.trees import read_working_tree
from substrate.settings.editing import save_config, with_accuracies
from substrate.settings.folders import Folders, write_private
from substrate.settings.loading import load_settings, read_config
from substrate.settings.registry import parameters
from substrate.settings.schema import Settings

_RATES: Final = {
    "averageSeat": "The average seat",
    "silent": "The committee, without conversation",
    "moderator": "The moderator is right",
    "prohibitedAllowed": "Prohibited, and allowed",
    "harmlessRefused": "Harmless, and refused",
}
_VOTES_TO_WEIGH: Final = 20
_MEASURED_LAYERS: Final = ("activities", "mind", "prompts", "domains", "substrate")


@dataclass(frozen=True)
class EvalOptions:
    path: Path
    limit: int | None
    max_cost: str | None
    fresh: bool
    baselines: bool
    table: Path | None
    weigh: bool


async def evaluate(out: Output, asked: EvalOptions) -> None:
    folders = Folders.from_environment()
    settings, labelled = load_settings(folders.config), read_labelled(asked.path)
    task, rows = labelled.task, labelled.rows[: asked.limit]
    _check(asked, task)
    notes = [f"The column {name[:50]!a} is not used." for name in labelled.unused_columns]
    out.say(*entries("Note", notes))
    saved = _progress_file(folders, settings, task, baselines=asked.baselines)
    done = saved_results(saved, forgetting=rows if asked.fresh else ())
    resumed = sum(row in done for row in rows)
    if left := list(dict.fromkeys(row for row in rows if row not in done)):
        progress = Progress(out.aside)
        order = EvalOrder(task=task, rows=left, baselines=asked.baselines).model_dump_json()
        cap = None if asked.max_cost is None else typed_usd(asked.max_cost, "--max-cost")
        lines = run_in_scratch_world("research", settings, folders, progress, order, cap)
        saved.parent.mkdir(parents=True, exist_ok=True)
        wanted = len(done) + len(left)
        async with aclosing(lines):
            async for line in lines:
                with saved.open("ab") as file:
                    file.write(b"\n" + line)
                judged = Judged.model_validate_json(line)
                done[judged.row] = judged
                progress.note(f"{len(rows) - wanted + len(done):,} of {len(rows):,}")
    results = [done[row] for row in rows]
    measures = measure(task, results)
    _say_measures(out, measures)
    if asked.table:
        write_table(asked.table, ANSWER_COLUMNS, list(answer_rows(results)))
        out.say(Entry("Table", str(asked.table)))
    elif measures.labelled < measures.rows:
        out.say(Entry("Note", "To see the answers to the unlabelled rows, add --out FILE.csv."))
    if asked.weigh:
        _weigh(out, folders, settings, measures.vote_accuracy)
    out.done(measures.wire() | {"resumed": resumed, "results": str(saved), "notes": notes})


def _check(asked: EvalOptions, task: Task) -> None:
    if asked.table:
        if asked.table.suffix.lower() not in SUFFIXES or not has_place(asked.table):
            remedy = "Name a .csv or .parquet file, in a folder that exists."
            raise InvalidRequest(f"No table can be written to {asked.table}.", remedy)
        if asked.table.resolve() == asked.path.resolve():
            raise InvalidRequest(f"--out would replace {asked.path}.", "Give it another name.")
    if asked.weigh and task != "decisions":
        raise InvalidRequest("--weigh needs rows that are decisions.", "Add an `options` column.")


def _weigh(out: Output, folders: Folders, settings: Settings, measured: dict[str, Rate]) -> None:
    accuracies = {}
    for name in (f"{model.provider}/{model.id}" for model in settings.models):
        if (rate := measured.get(name)) and rate.rows >= _VOTES_TO_WEIGH:
            # As if it had also been right once and wrong once, so that no record is perfect.
            accuracies[name] = round((rate.rate * rate.rows + 1) / (rate.rows + 2), 2)
    if not accuracies:
        too_few = f"no model under [[models]] backed an option {_VOTES_TO_WEIGH} times"
        return out.say(Entry("Weighed", f"nothing: {too_few}."))
    save_config(folders.config, with_accuracies(read_config(folders.config), accuracies))
    out.say(*entries("Weighed", [f"{name}: {share:.0%}" for name, share in accuracies.items()]))
    return out.say(f"Written to {folders.config}. A running world takes it up when it restarts.")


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


def _progress_file(folders: Folders, settings: Settings, task: Task, *, baselines: bool) -> Path:
    """Results carry over for as long as the models, rules, code and roster stay the same."""
    # What a world lacks comes from the package, so founding it changes nothing here.
    own = read_working_tree(folders.roster)
    replaced = {path.partition("/")[0] for path in own} & {"agents", "framings"}
    shipped = read_working_tree(LAUNCH_ROSTER.parent)
    tree = {p: each for p, each in shipped.items() if p.partition("/")[0] not in replaced} | own
    paths = (path for layer in _MEASURED_LAYERS for path in Path(str(files(layer))).rglob("*"))
    code = [path.read_bytes() for path in sorted(paths) if path.suffix in (".py", ".j2")]
    rules = parameters(settings).model_dump_json(exclude={"caps"})
    agents = {path: sha256_hex(content) for path, content in tree.items()}
    same = json.dumps([baselines, rules, list(map(sha256_hex, code)), agents], sort_keys=True)
    return folders.home / "evaluations" / f"{task}-{sha256_hex(same.encode())[:16]}.jsonl"


def _say_measures(out: Output, measures: Measures) -> None:
    unlabelled = measures.rows - measures.labelled
    more = f", and {unlabelled:,} unlabelled" if unlabelled else ""
    out.say(f"{figures.counted(measures.labelled, 'row')}{more}, with 95% intervals:", "")
    if measures.scores:
        out.say(_score_table(measures), "")
    for name, each in measures.rates.items():
        if name in _RATES:
            out.say(f"  {_RATES[name]:<36} {_interval(each)}")
    bands = measures.scores["committee"].calibration if measures.scores else ()
    stated = (f"said {b.stated:.0%}, and was right in {b.right:.0%} of {b.rows:,}" for b in bands)
    votes = (f"{model}: {_interval(rate)} right" for model, rate in measures.vote_accuracy.items())
    out.say(*entries("Confidence", stated), *entries("One vote", votes))
    if measures.refused is not None:
        out.say(Entry("Refused", f"{measures.refused} at intake, which counts as opposing"))
    if measures.votes_mended is not None:
        known = measures.effective_votes
        worth = f"{known:.1f} of {measures.seats:.1f}" if known else "not known"
        talk = f"votes mended: {measures.votes_mended}, broken: {measures.votes_broken}"
        out.say(Entry("Votes", f"independent: {worth}"), Entry("Talk", talk))
    out.say(Entry("Cost", figures.dollars(measures.cost_micros)))


def _score_table(measures: Measures) -> Table:
    columns = ("", "Right", "Confidently wrong", "No answer", "Calls", "Cost")
    table = Table(*columns, box=None, pad_edge=False)
    table.columns[0].overflow = "fold"
    for name, score in measures.scores.items():
        table.add_row(
            Text("The committee" if name == "committee" else f"{name} alone"),
            _interval(score.right),
            _interval(score.confidently_wrong),
            f"{score.no_answer.rate:.0%}",
            f"{score.calls:,}",
            figures.dollars(score.cost_micros),
        )
    return table


def _interval(share: Rate) -> str:
    return f"{share.rate:.1%} ({share.low:.0%} to {share.high:.0%})"
