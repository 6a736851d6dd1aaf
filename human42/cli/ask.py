"""`human42 ask`, and following a decision to its result."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from contract import figures
from contract.decisions import LIBRARIES_MAX, SEATS_MAX, DecisionView, NewDecision
from contract.dollars import typed_usd
from contract.errors import InvalidRequest, TooLarge, Unavailable
from contract.steps import BROKER_QUEUE
from contract.text import printable
from contract.wording import decision_wording
from contract.wording.recovery_wording import unstated
from domains.decisions import service as decisions
from domains.decisions.planning import plan_on_paper
from domains.decisions.queries import read_decision
from domains.decisions.requests import checked, with_files_read
from domains.evidence.library import sync_library
from domains.operations.recovery import paid_calls_wait_since
from domains.roster.panels import read_panel
from domains.world.queries import is_held
from human42.cli import decision_lines, expecting
from human42.cli.layout import Entry, entries
from human42.cli.output import Output, has_place
from human42.cli.owner import Owner, as_owner_of_any
from human42.stack.progress import Progress
from substrate.db.connecting import DatabaseUnavailable
from substrate.documents.files import files_in, gather
from substrate.encoder.embedder import Embedder
from substrate.settings.folders import Folders

_POLL_SECONDS: Final = 0.25
_SKIPPED_SHOWN: Final = 8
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
    tools: bool | None
    libraries: Sequence[str]
    follows: str | None
    expected: Sequence[str]


async def ask(out: Output, asking: AskOptions) -> None:
    if asking.expected and asking.dry_run:
        raise InvalidRequest("A dry run has no answer to expect.", "Leave out --expect.")
    home = Folders.from_environment().home
    gathered = gather(asking.context)
    if skipped := gathered.skipped:
        more = (
            f", and {len(skipped) - _SKIPPED_SHOWN:,} more" if len(skipped) > _SKIPPED_SHOWN else ""
        )
        out.aside.print(
            printable(
                f"Left out, as secrets or no documents: {', '.join(skipped[:_SKIPPED_SHOWN])}{more}"
            )
        )
    new = NewDecision(
        question=asking.question,
        options=expecting.options_for(asking.expected, asking.options),
        context=gathered.files,
        seats=asking.seats,
        max_cost_usd=None if asking.max_cost is None else typed_usd(asking.max_cost, "--max-cost"),
        local_only=asking.local_only,
        agents=_at_most(asking.agents, "agents"),
        panel=_at_most(read_panel(asking.panel, home) if asking.panel else (), "agents"),
        models=_at_most(asking.models, "models"),
        seed=asking.seed,
        tools=asking.tools,
        libraries=_at_most(asking.libraries, "libraries", LIBRARIES_MAX),
        follows=asking.follows and asking.follows[:100],
    )
    checked(new := await with_files_read(new))
    if asking.expected:
        expecting.refuse_empty_context(new)
    _check_reports(asking.reports, keep=asking.context)
    async with as_owner_of_any(Progress(out.aside)) as owner:
        # The broker does this too, but may not be able to see the folders.
        for name in new.libraries:
            with out.aside.status("Reading what has changed in the library…"):
                await sync_library(owner.database, Embedder(owner.folders.encoder), name)
        if asking.dry_run:
            return await _dry_run(out, owner, new)
        decision = await decisions.ask_as_owner(owner.database, new)
        async with owner.database.autocommit() as connection:
            if await is_held(connection, BROKER_QUEUE):
                out.aside.print("The mind is held, so this waits for `human42 resume`.")
            if since := await paid_calls_wait_since(connection):
                out.aside.print(unstated(since))
        try:
            view = await _follow(out, owner, decision, asking.reports, wait=True)
        except asyncio.CancelledError:
            out.suggest("\nIt carries on. Follow it with:", f"show {decision} --wait")
            raise
    if not asking.expected:
        return out.done(view.wire(), [f"show {view.id}"])
    status, explanation = expecting.judged(view, asking.expected)
    out.say("", explanation)
    out.done(view.wire() | {"asExpected": status == 0}, [f"show {view.id}"])
    if status:
        sys.exit(status)


async def tell_decision(
    out: Output, owner: Owner, decision: str, reports: Sequence[Path], *, wait: bool
) -> None:
    view = await _follow(out, owner, decision, reports, wait=wait)
    out.done(view.wire(), [f"show {view.id}"])


async def _follow(
    out: Output, owner: Owner, decision: str, reports: Sequence[Path], *, wait: bool
) -> DecisionView:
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
    return view


async def _dry_run(out: Output, owner: Owner, new: NewDecision) -> None:
    convened = await plan_on_paper(owner.database, Embedder(owner.folders.encoder), new)
    if obstacle := decision_wording.obstacle(convened):
        raise Unavailable(obstacle, _CHECK_MODELS, commands=["doctor"])
    seats = (f"{s.agent}, on {s.model}: {decision_wording.ROLE[s.role]}" for s in convened.seats)
    out.say(*entries("Would sit", seats))
    out.say(*decision_lines.context(convened.context))
    out.say(
        *entries(
            "Tools", [", ".join(tool.name for tool in convened.tools)] if convened.tools else []
        )
    )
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


def _at_most(names: Sequence[str], noun: str, most: int = SEATS_MAX) -> Sequence[str]:
    if len(names) > most:
        raise TooLarge(f"{len(names)} {noun} are named.", f"Name up to {most}.")
    return names


def _check_reports(paths: Sequence[Path], keep: Sequence[Path] = ()) -> None:
    for path in paths:
        if path.suffix.lower() not in _REPORTS or not has_place(path):
            remedy = "Name a .md or .html file, in a folder that exists."
            raise InvalidRequest(f"No report can be written to {path}.", remedy)
        if path.exists() and any(_gives(each, path) for each in keep):
            cause = f"The report would replace the context file {path}."
            raise InvalidRequest(cause, "Give the report another name.")


def _gives(context: Path, file: Path) -> bool:
    taken = [context / name for name in files_in(context)] if context.is_dir() else [context]
    return file.resolve() in map(Path.resolve, taken)


def _write_report(path: Path, view: DecisionView) -> None:
    from api.pages.report import html_report, markdown_report

    write = html_report if _REPORTS[path.suffix.lower()] == "html" else markdown_report
    path.write_text(write(view), encoding="utf-8")
