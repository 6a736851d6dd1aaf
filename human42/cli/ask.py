"""`human42 ask`, and following a decision to its result."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from contract import figures
from contract.decisions import CONTEXT_MAX_CHARS, SEATS_MAX, DecisionView, NewDecision, NewDocument
from contract.dollars import typed_usd
from contract.errors import InvalidRequest, TooLarge, Unavailable
from contract.steps import BROKER_QUEUE
from contract.wording import decision_wording
from contract.wording.recovery_wording import unstated
from domains.budget.queries import read_budget_snapshot
from domains.decisions import service as decisions
from domains.decisions.convening import DecisionInput, convene, with_relevance
from domains.decisions.queries import read_decision
from domains.decisions.requests import checked, read_candidates, with_known_names
from domains.operations.recovery import paid_calls_wait_since
from domains.roster.panels import read_panel
from domains.world.queries import is_held
from human42.cli import decision_lines
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.cli.owner import Owner, as_owner_of_any
from human42.cli.transcript import quoted
from human42.context_files import distinct_names
from human42.stack.progress import Progress
from substrate.db.database import DatabaseUnavailable
from substrate.db.log import appending
from substrate.encoder.embedder import Embedder
from substrate.settings.folders import Folders

_POLL_SECONDS: Final = 0.25
_CHECK_MODELS: Final = "Check the models and the cap, or change --max-cost or --seats."
_REPORTS: Final = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html"}


@dataclass(frozen=True)
class AskOptions:
    question: str
    options: Sequence[str]
    context: Sequence[Path]
    seats: int | None
    max_cost: str | None
    local_only: bool
    reports: Sequence[Path]
    agents: Sequence[str]
    panel: str | None
    models: Sequence[str]
    seed: int | None
    dry_run: bool


async def ask(out: Output, asking: AskOptions) -> None:
    home = Folders.from_environment().home
    new = NewDecision(
        question=asking.question,
        options=asking.options,
        context=list(map(_document, asking.context, distinct_names(asking.context))),
        seats=asking.seats,
        max_cost_usd=None if asking.max_cost is None else typed_usd(asking.max_cost, "--max-cost"),
        local_only=asking.local_only,
        agents=_at_most(asking.agents, "agents"),
        panel=_at_most(read_panel(asking.panel, home) if asking.panel else (), "agents"),
        models=_at_most(asking.models, "models"),
        seed=asking.seed,
    )
    checked(new)
    _check_reports(asking.reports, keep=asking.context)
    async with as_owner_of_any(Progress(out.aside)) as owner:
        if asking.dry_run:
            return await _dry_run(out, owner, new)
        async with appending(owner.database) as log:
            decision = await decisions.ask(log, new)
            if await is_held(log.connection, BROKER_QUEUE):
                out.aside.print("The mind is held, so this waits for `human42 resume`.")
            if since := await paid_calls_wait_since(log.connection):
                out.aside.print(unstated(since))
        try:
            await tell_decision(out, owner, decision, asking.reports, wait=True)
        except asyncio.CancelledError:
            out.suggest("\nIt carries on. Follow it with:", f"show {decision} --wait")
            raise


async def tell_decision(
    out: Output, owner: Owner, decision: str, reports: Sequence[Path], *, wait: bool
) -> None:
    _check_reports(reports)
    told: set[str] = set()

    async def look() -> DecisionView:
        async with owner.database.snapshot() as connection:
            view = await read_decision(connection, decision, owner.address.url)
        story = dict(decision_lines.story(view))
        out.say(*(line for key, line in story.items() if key not in told))
        told.update(story)
        if view.waiting and view.waiting.message not in told:
            out.aside.print(view.waiting.message)
            told.add(view.waiting.message)
        return view

    view = await look()
    with out.console.status("", refresh_per_second=4) as spinner:
        while wait and view.closed_at is None:
            spinner.update(decision_wording.STATUS[view.status])
            await asyncio.sleep(_POLL_SECONDS)
            if not owner.still_running():
                raise Unavailable(
                    "The world stopped before the decision had its result.",
                    "It carries on when the world is started again.",
                    commands=["up", f"show {view.id} --wait"],
                )
            with suppress(DatabaseUnavailable):
                view = await look()
    out.say(*decision_lines.result(view))
    for path in reports:
        _write_report(path, view)
        out.say(Entry("Report", str(path)))
    if view.failure:
        remedy = (
            "Set local = true on a provider that is yours, or leave out --local-only."
            if view.failure == decision_wording.NO_LOCAL_MODEL
            else _CHECK_MODELS
        )
        commands = ["doctor", f"calls {view.id}", f"retry {view.id}"]
        out.fail(Unavailable(view.failure, remedy, commands=commands), {"decision": view.wire()})
    out.done(view.wire(), [f"show {view.id}"])


async def _dry_run(out: Output, owner: Owner, new: NewDecision) -> None:
    asked, documents = checked(new)
    async with owner.database.snapshot() as connection:
        asked = await with_known_names(connection, asked)
        decision_input = DecisionInput(asked, documents, await read_candidates(connection))
        budget = await read_budget_snapshot(connection)
    convened = convene(
        await with_relevance(decision_input, budget, Embedder(owner.folders.encoder)),
        budget,
    )
    if obstacle := decision_wording.obstacle(convened):
        raise Unavailable(obstacle, _CHECK_MODELS, commands=["doctor"])
    seats = (f"{s.agent}, on {s.model}: {decision_wording.ROLE[s.role]}" for s in convened.seats)
    out.say(*entries("Would sit", seats))
    for use in convened.context:
        out.say(Entry("Context", quoted(use.name), f": {decision_wording.context_use(use)}"))
    absent = (decision_wording.absent(*each) for each in convened.absent_models.items())
    out.say(
        *entries("Note", absent),
        Entry("Rounds", str(convened.rounds)),
        Entry("Cost", f"at most {figures.dollars(convened.needed_micros or 0)}"),
        "",
        "No model was called, and nothing was stored.",
    )
    shown = convened.model_dump(mode="json", include={"seed", "seats", "rounds", "context"})
    out.done(shown | {"worstCostMicros": convened.needed_micros})


def _at_most(names: Sequence[str], noun: str) -> Sequence[str]:
    if len(names) > SEATS_MAX:
        raise TooLarge(f"{len(names)} {noun} are named.", f"Name up to {SEATS_MAX}.")
    return names


def _document(path: Path, name: str) -> NewDocument:
    piped = str(path) == "-"
    try:
        with open(
            sys.stdin.fileno() if piped else path, encoding="utf-8-sig", closefd=not piped
        ) as file:
            text = file.read(CONTEXT_MAX_CHARS + 1)
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise InvalidRequest(
            f"{path} is not UTF-8 text.", "Save it as plain text, in UTF-8."
        ) from None
    except OSError as error:
        raise InvalidRequest(
            f"{path} cannot be read: {error.strerror}.", "Check the path."
        ) from None
    return NewDocument(name="standard input" if piped else name, text=text)


def _check_reports(paths: Sequence[Path], keep: Sequence[Path] = ()) -> None:
    for path in paths:
        has_a_place = path.absolute().parent.is_dir() and not path.is_dir()
        if path.suffix.lower() not in _REPORTS or not has_a_place:
            remedy = "Name a .md or .html file, in a folder that exists."
            raise InvalidRequest(f"No report can be written to {path}.", remedy)
        if path.resolve() in (each.resolve() for each in keep):
            cause = f"The report would replace the context file {path}."
            raise InvalidRequest(cause, "Give the report another name.")


def _write_report(path: Path, view: DecisionView) -> None:
    from api.pages.report import html_report, markdown_report

    write = html_report if _REPORTS[path.suffix.lower()] == "html" else markdown_report
    path.write_text(write(view), encoding="utf-8")
