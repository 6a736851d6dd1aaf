"""The `human42 sources` commands."""

import typer

from human42.cli.commands.options import Json, Yes
from human42.cli.output import Output, run

sources = typer.Typer(
    help="Feeds, mailboxes, forges and webhooks that bring thoughts.", no_args_is_help=True
)


@sources.command("list")
def list_all(json: Json = False) -> None:
    """Show what each source gave today, what is waiting, and why any is failing."""
    from human42.cli.sources import list_all

    run(Output("sources list", json), list_all)


@sources.command()
def discard(name: str, yes: Yes = False, json: Json = False) -> None:
    """Erase the items of a source that are still waiting. They are not taken again."""
    from human42.cli.sources import discard

    run(Output("sources discard", json), lambda out: discard(out, name, yes=yes))
