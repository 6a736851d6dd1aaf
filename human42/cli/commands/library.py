"""The `human42 library` commands."""

from pathlib import Path
from typing import Annotated

import typer

from human42.cli.commands.options import Json
from human42.cli.output import Output, run

library = typer.Typer(help="Folders that your decisions can draw on.", no_args_is_help=True)


@library.command()
def add(
    path: Path,
    name: Annotated[str | None, typer.Option(help="By default, the folder's.")] = None,
    json: Json = False,
) -> None:
    """Index a folder of notes, or a git repository with its history."""
    from human42.cli.library import add

    run(Output("library add", json), lambda out: add(out, path, name))


@library.command("list")
def list_all(json: Json = False) -> None:
    """Bring each library level with its folder, and list them."""
    from human42.cli.library import list_all

    run(Output("library list", json), list_all)


@library.command()
def remove(name: str, json: Json = False) -> None:
    """Forget a library. Its folder, and the decisions that drew on it, stay as they are."""
    from human42.cli.library import remove

    run(Output("library remove", json), lambda out: remove(out, name))
