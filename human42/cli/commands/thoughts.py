"""The commands that send and show thoughts, and say who may send them."""

from enum import StrEnum
from typing import Annotated

import typer

from human42.cli.commands.asking import Reports
from human42.cli.commands.options import DryRun, Json, Yes
from human42.cli.output import Output, run

thoughts = typer.Typer()


class Kind(StrEnum):
    QUESTION = "question"
    PROPOSAL = "proposal"
    CHANGE = "change"


@thoughts.command()
def think(
    text: Annotated[str, typer.Argument(help="A proposal, a question or a change to the roster.")],
    kind: Annotated[
        Kind | None, typer.Option(case_sensitive=False, help="Left out, the assessor decides.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow it to its verdict.")] = False,
    json: Json = False,
) -> None:
    """Hand the mind a thought, as its owner. The words become public."""
    from human42.cli.thoughts import think

    run(Output("think", json), lambda out: think(out, text, kind and kind.value, wait=wait))


@thoughts.command()
def show(
    thought: Annotated[str, typer.Argument(metavar="ID")],
    wait: Annotated[bool, typer.Option("--wait", help="Follow it to its verdict.")] = False,
    reports: Reports = None,
    json: Json = False,
) -> None:
    """Show a thought or a decision, and all that has happened to it."""
    from human42.cli.thoughts import show

    run(Output("show", json), lambda out: show(out, thought, reports or (), wait=wait))


@thoughts.command()
def calls(
    subject: Annotated[str | None, typer.Argument(metavar="[ID]")] = None, json: Json = False
) -> None:
    """Show each call about a thought or a decision. With no ID, those that providers refuse."""
    from human42.cli.calls import calls

    run(Output("calls", json), lambda out: calls(out, subject))


@thoughts.command()
def ban(
    thought: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Ban the visitor who sent a thought, for good. With no ID, list the bans."""
    from human42.cli.moderation import ban

    run(Output("ban", json), lambda out: ban(out, thought, dry_run=dry_run, yes=yes))


@thoughts.command()
def unban(thought: Annotated[str, typer.Argument(metavar="ID")], json: Json = False) -> None:
    """Lift the ban on the visitor who sent a thought."""
    from human42.cli.moderation import unban

    run(Output("unban", json), lambda out: unban(out, thought))


@thoughts.command()
def overturn(thought: Annotated[str, typer.Argument(metavar="ID")], json: Json = False) -> None:
    """Allow a thought that the moderator refused, at intake or since. Its words become public."""
    from human42.cli.moderation import overturn_refusal

    run(Output("overturn", json), lambda out: overturn_refusal(out, thought))
