"""`human42 fork`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from rich.text import Text

from contract import figures
from contract.decisions import DecisionView
from contract.dollars import MICROS_PER_USD, typed_usd
from contract.errors import InvalidRequest
from contract.research import (
    Change,
    DecisionForkOrder,
    ForkCall,
    Forked,
    ForkOrder,
)
from contract.views import VerdictView
from contract.wording import decision_wording, thought_wording
from domains.decisions.service import DECISION_ID_CHARS
from domains.research.bundle.keeping import keep_fork
from domains.research.bundle.reading import Bundle
from domains.research.decision_fork import asked_again
from domains.roster.agent_files import read_agent_files
from human42.cli.contribute import valid_agents
from human42.cli.layout import Entry
from human42.cli.output import Output, require_place
from human42.cli.owners_database import owners_database
from human42.cli.transcript import quoted
from human42.stack.one_off_workers import run_in_scratch_world
from human42.stack.progress import Progress
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings

Result = TypeVar("Result", Forked, DecisionView)


@dataclass(frozen=True)
class ForkOptions:
    # A bundle, or the id of one of the owner's decisions.
    source: str
    at: int | None
    ticks: int | None
    removed: Sequence[str]
    edited: Sequence[Path]
    numbers: Sequence[str]
    model: str | None
    temperature: float | None
    prompts: Sequence[str]
    repeat: int
    control: bool
    keep: Path | None
    max_cost: str | None


@dataclass
class _Runs:
    """Runs orders one after another, each in a scratch world, under one cap."""

    out: Output
    left_usd: Decimal | None

    async def run(
        self, name: str, order: ForkOrder | DecisionForkOrder, gives: type[Result]
    ) -> Result:
        folders = Folders.from_environment()
        lines = run_in_scratch_world(
            "research",
            load_settings(folders.config),
            folders,
            Progress(self.out.aside),
            order.model_dump_json(),
            self.left_usd,
            with_roster=isinstance(order, DecisionForkOrder),
        )
        with self.out.console.status(f"Running the {name}…"):
            (result,) = [gives.model_validate_json(line) async for line in lines]
        self.left_usd = (
            self.left_usd and self.left_usd - Decimal(result.cost_micros) / MICROS_PER_USD
        )
        return result


async def fork(out: Output, asked: ForkOptions) -> None:
    change = Change(
        removed=dict.fromkeys(name.lower() for name in asked.removed).keys(),
        edited=await valid_agents(out, read_agent_files(asked.edited)),
        parameters=dict(map(_number, asked.numbers)),
        model=asked.model,
        temperature=asked.temperature,
        prompts=dict(map(_prompt, asked.prompts)),
    )
    runs = _Runs(out, _max_cost(asked.max_cost))
    names_a_decision = re.fullmatch(rf"\w{{{DECISION_ID_CHARS}}}", asked.source)
    if names_a_decision and not Path(asked.source).exists():
        return await _fork_decision(runs, asked, change)
    return await _fork_bundle(runs, asked, change)


async def _fork_bundle(runs: _Runs, asked: ForkOptions, change: Change) -> None:
    bundle = Bundle(Path(asked.source).absolute())
    first, last = bundle.manifest.first_tick, bundle.manifest.last_tick
    if asked.at is None or not first <= asked.at <= last:
        raise InvalidRequest(
            f"The bundle holds ticks {first} to {last}.", "Give --at one of those."
        )
    if keep := asked.keep:
        require_place(keep, "bundle")
    order = ForkOrder(
        bundle=str(bundle.path), at=asked.at, ticks=asked.ticks, change=change, resample=0
    )
    orders = {"fork": order} if change or not asked.control else {}
    # The control takes the first set of fresh seeds.
    orders |= {
        f"repeat {n}": order.model_copy(update={"resample": n}) for n in range(2, asked.repeat + 1)
    }
    if asked.control:
        orders["control"] = order.model_copy(update={"change": Change(), "resample": 1})
    results, calls = {}, list[ForkCall]()
    for name, each in orders.items():
        forked = await runs.run(name, each, Forked)
        calls += () if each.resample else forked.calls
        results[name] = forked.model_dump(mode="json", exclude_none=True, exclude={"calls"})
        _say_fork(runs.out, name, forked)
    repeats = [results.pop(name) for name in orders if name.startswith("repeat")]
    result = results.pop("fork", {}) | results | ({"repeats": repeats} if repeats else {})
    if keep:
        keep_fork(bundle, keep, {"at": asked.at, "change": change.wire(), "result": result}, calls)
        runs.out.say(Entry("Kept", str(keep)))
    runs.out.done(result)


async def _fork_decision(runs: _Runs, asked: ForkOptions, change: Change) -> None:
    out, numbers = runs.out, change.parameters.keys() - {"seed"}
    if asked.at or asked.ticks or asked.keep or asked.control or change.edited or numbers:
        raise InvalidRequest(
            "That option is for a bundle, and this is a decision.",
            "Vary it with --remove, --model, --prompt, --temperature, --seed or --repeat.",
        )
    async with owners_database(out) as database, database.snapshot() as connection:
        was, again = await asked_again(connection, asked.source, change)
    out.say(Entry("Question", quoted(was.question)), Entry("Was", *_outcome(was)))
    forks = []
    for number in range(asked.repeat):
        new = again.decision.model_copy(
            update={"seed": ((again.decision.seed or 0) + number) % 2**53}
        )
        forks.append(
            await runs.run("fork", again.model_copy(update={"decision": new}), DecisionView)
        )
        out.say(Entry("Now", *_outcome(forks[-1])))
        if written := forks[-1].recommendation:
            out.say(Entry("", quoted(written.why)))
    changed = sum(each.winner != was.winner for each in forks)
    cost_micros = sum(each.cost_micros for each in forks)
    out.say(
        Entry("Changed", f"in {changed} of {len(forks)}"),
        Entry("Cost", figures.dollars(cost_micros)),
    )
    out.done(
        {
            "recorded": was.wire(),
            "forks": [each.wire() for each in forks],
            "changed": changed,
            "costMicros": cost_micros,
        }
    )


def _outcome(view: DecisionView) -> list[Text | str]:
    winner: list[Text | str] = [quoted(view.winner), " "] if view.winner else []
    return [*winner, view.failure or decision_wording.result(view)]


def _prompt(typed: str) -> tuple[str, str]:
    name, _, path = (part.strip() for part in typed.partition("="))
    try:
        return name.removesuffix(".j2"), Path(path).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError):
        raise InvalidRequest(
            f"{typed[:80]!a} names no UTF-8 file.", "Write it as vote=my-vote.j2."
        ) from None


def _number(typed: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"\s*([\w.]+)\s*=\s*(\d{1,15})\s*", typed)):
        raise InvalidRequest(f"{typed[:50]!a} sets nothing.", "Write it as committee.seats=5.")
    return found[1].lower(), int(found[2])


def _max_cost(typed: str | None) -> Decimal | None:
    return None if typed is None else typed_usd(typed, "--max-cost")


def _say_fork(out: Output, name: str, forked: Forked) -> None:
    def told(verdict: VerdictView | None) -> str:
        return thought_wording.verdict(verdict) if verdict else "No verdict."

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
