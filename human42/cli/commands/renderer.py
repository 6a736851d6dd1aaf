"""The `human42 renderer` commands."""

from typing import Annotated

import typer

from human42.cli.commands.options import Json
from human42.cli.output import Output, run

renderer = typer.Typer(help="The code with which the mind draws itself.", no_args_is_help=True)


@renderer.command()
def status(json: Json = False) -> None:
    """Show which renderer visitors get, and how it differs from the stock one."""
    from human42.cli.renderer import status

    run(Output("renderer status", json), status)


@renderer.command()
def rollback(
    stock: Annotated[bool, typer.Option("--stock", help="Go to this release's own.")] = False,
    json: Json = False,
) -> None:
    """Undo the last change to the renderer, in every open browser."""
    from human42.cli.renderer import rollback

    run(Output("renderer rollback", json), lambda out: rollback(out, to_stock=stock))
