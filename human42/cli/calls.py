"""`human42 calls`."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from contract.calls import CallView
from contract.figures import exact_dollars, moment
from contract.text import quote_lines_for_terminal
from contract.wording.budget_wording import TROUBLE
from domains.operations.calls import read_calls, standing_refusals
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.cli.owners_database import owners_database
from substrate.settings.folders import Folders


async def calls(out: Output, subject: str | None) -> None:
    archive = Folders.from_environment().archive
    async with owners_database(out) as database, database.snapshot() as connection:
        found = await (
            read_calls(connection, archive, subject) if subject else standing_refusals(connection)
        )
    for call in found:
        out.say(*_lines(call), "")
    if not found:
        out.say("No provider is refusing any kind of call.")
    out.done({"calls": [call.wire() for call in found]})


def _lines(call: CallView) -> Iterator[RenderableType]:
    seat = f", as {call.agent}" if call.agent else ""
    cost = "" if call.cost_micros is None else f" · {exact_dollars(call.cost_micros)}"
    yield Entry("Call", f"{call.purpose} on {call.model}{seat}")
    yield Entry("", Text(f"{call.id} · {moment(call.at)}{cost}", "dim"))
    for message in call.prompt:
        yield from entries(message.role.capitalize(), quote_lines_for_terminal(message.content))
    if call.outcome not in (None, "ok"):
        yield Entry("Failed", Text(f"{TROUBLE[call.outcome].capitalize()}.", "red"))
    if said := call.reply or call.error:
        yield from entries("Reply" if call.reply else "Error", quote_lines_for_terminal(said))
    elif call.sealed and call.outcome == "ok":
        yield Entry("Reply", "It is under seal.")
