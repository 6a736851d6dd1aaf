"""`human42 think` and `human42 show`."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Final

from pydantic import TypeAdapter
from rich.text import Text

from contract.errors import Unavailable
from contract.text import quote_for_terminal
from contract.views import Recollection, Recollections, ThoughtView
from contract.vocabulary import OPEN_STAGES, ROLE_NEEDED, Hindrance, ThoughtKind
from contract.wording import thought_wording
from contract.wording.budget_wording import TROUBLE
from domains.budget.queries import read_budget_snapshot
from domains.decisions.service import DECISION_ID_CHARS
from domains.thoughts.intake import Submission, submit_as_owner, thought_text
from domains.thoughts.queries import read_thought
from human42.cli import library
from human42.cli.ask import tell_decision
from human42.cli.layout import Entry
from human42.cli.output import Output
from human42.cli.owner import Owner, as_owner
from human42.cli.transcript import quoted, transcript
from human42.client import Client
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.log import appending, head_seq

_POLL_SECONDS: Final = 0.5
_REMEDY: Final[dict[Hindrance, str]] = {
    "held": " Run `human42 resume`.",
    "starting": "",
    "unstaffed": " Give a model the role '{role}' under [[models]].",
    "unreachable": " {troubles}",
    "no_budget": " Check the cap under [budget], and promotions_per_tick under [pool].",
}


async def think(out: Output, typed: str, kind: str | None, *, wait: bool) -> None:
    stated: ThoughtKind | None = TypeAdapter(ThoughtKind | None).validate_python(kind)
    submission = Submission(thought_text(typed), stated)
    async with as_owner() as owner:
        async with appending(owner.database) as log:
            receipt = await submit_as_owner(log, submission, owner.address.url)
        if receipt.joined:
            out.say(Entry("Joined", "The mind already has the same thought, so this joins it."))
        await _tell(out, owner, receipt.id, wait=wait)


async def show(out: Output, wanted: str, reports: Sequence[Path], *, wait: bool) -> None:
    async with as_owner() as owner:
        if reports or len(wanted.strip()) == DECISION_ID_CHARS:
            await tell_decision(out, owner, wanted, reports, wait=wait)
        else:
            await _tell(out, owner, wanted, wait=wait)


async def recall(out: Output, query: str, limit: int) -> None:
    with Client() as client:
        found = client.recall(query, limit=limit)
    listed = [Recollection.model_validate(each.model_dump(exclude={"closed_at"})) for each in found]
    for each in listed:
        verdict = thought_wording.verdict(each.verdict) if each.verdict else ""
        out.say(Entry(each.id, quoted(each.text)), Entry("", Text(verdict, "dim")))
    if not listed:
        out.say("The mind remembers no verdict on anything like that.")
    for match in (passages := await library.matches(out, query, limit)):
        where = f"{quote_for_terminal(match.name)}, {quote_for_terminal(match.place)[1:-1]}"
        out.say(
            Entry("Library", quoted(match.text)),
            Entry("", Text(f"{match.library}: {where}", "dim")),
        )
    in_libraries = {"passages": [each.wire() for each in passages]} if passages else {}
    out.done(
        Recollections(thoughts=listed).wire() | in_libraries,
        [f"show {each.id}" for each in listed[:1]],
    )


async def _tell(out: Output, owner: Owner, thought: str, *, wait: bool) -> None:
    told: set[str] = set()

    async def look() -> ThoughtView:
        async with owner.database.snapshot() as connection:
            view = await read_thought(connection, thought, owner.address.url)
            troubles = (await read_budget_snapshot(connection)).troubles if view.wait else {}
        entries = transcript(view)
        if view.wait and (hindrance := view.wait.hindrance):
            reasons = " ".join(f"{name}: {TROUBLE[t.reason]}." for name, t in troubles.items())
            remedy = _REMEDY[hindrance].format(role=ROLE_NEEDED[view.stage], troubles=reasons)
            if any(trouble.reason == "restored" for trouble in troubles.values()):
                remedy += " Run `human42 spent DOLLARS`."
            entries[hindrance] = Entry("Waiting", view.wait.message, remedy)
        out.say(*(line for key, line in entries.items() if key not in told))
        told.update(entries)
        return view

    view = await look()
    seen = 0
    with out.console.status("", refresh_per_second=4) as spinner:
        while wait and view.stage in OPEN_STAGES:
            spinner.update(
                f"{thought_wording.STAGE[view.stage]} {view.wait.message if view.wait else ''}"
            )
            await asyncio.sleep(_POLL_SECONDS)
            if not owner.still_running():
                raise Unavailable(
                    f"The world stopped before thought {view.id} had its verdict.",
                    "The thought is safe, and carries on when the world is started again.",
                    commands=["up", f"show {view.id} --wait"],
                )
            with suppress(DatabaseUnavailable):
                # Reading everything again would take a core from a model that needs them all.
                async with owner.database.transaction() as connection:
                    head = await head_seq(connection)
                if head != seen:
                    view = await look()
                    seen = head
    if view.stage in OPEN_STAGES:
        out.suggest("\nFollow it with:", f"show {view.id} --wait")
        out.done(view.wire(), [f"show {view.id} --wait"])
    else:
        out.done(view.wire(), [f"events --thought {view.id}"])
