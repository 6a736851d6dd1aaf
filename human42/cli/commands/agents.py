"""The `human42 agents` commands."""

from pathlib import Path
from typing import Annotated

import typer

from human42.cli.commands.options import Json
from human42.cli.output import Output, run

agents = typer.Typer(help="The roster.", no_args_is_help=True)

Paths = Annotated[
    list[Path] | None,
    typer.Argument(metavar="PATH...", help="Files or folders; by default, the world's roster."),
]


@agents.command("list")
def list_agents(
    archived: Annotated[bool, typer.Option("--archived", help="The archived too.")] = False,
    json: Json = False,
) -> None:
    """List the running world's agents."""
    from human42.cli.roster import roster

    run(Output("agents list", json), lambda out: roster(out, archived=archived))


@agents.command()
def show(name: str, json: Json = False) -> None:
    """Show one of the running world's agents."""
    from human42.cli.roster import show

    run(Output("agents show", json), lambda out: show(out, name))


@agents.command()
def new(
    name: str,
    kind: Annotated[str, typer.Option(help="Such as region, emotion or habit-good.")] = "archetype",
    folder: Annotated[Path, typer.Option(help="Where to write it.")] = Path(),
    hook: Annotated[bool, typer.Option("--hook", help="Write a hook beside it.")] = False,
    json: Json = False,
) -> None:
    """Write a new agent's file, to fill in."""
    from human42.cli.contribute import new

    run(Output("agents new", json), lambda out: new(out, name, kind, folder, hook=hook))


@agents.command()
def validate(paths: Paths = None, json: Json = False) -> None:
    """Check agent files, and try their hooks. Needs no running world."""
    from human42.cli.contribute import validate

    run(Output("agents validate", json), lambda out: validate(out, paths or []))


@agents.command("try")
def try_out(path: Path, text: str, json: Json = False) -> None:
    """Show an agent's score, hook and vote on a thought, and its nearest colleague."""
    from human42.cli.contribute import try_out

    run(Output("agents try", json), lambda out: try_out(out, path, text))


@agents.command()
def apply(paths: Paths = None, json: Json = False) -> None:
    """Check agent files and commit them to the running world's roster."""
    from human42.cli.roster import apply

    run(Output("agents apply", json), lambda out: apply(out, paths or []))


@agents.command()
def revive(name: str, json: Json = False) -> None:
    """Check a quarantined or archived agent again, and bring it back."""
    from human42.cli.roster import revive

    run(Output("agents revive", json), lambda out: revive(out, name))


@agents.command()
def schema(json: Json = False) -> None:
    """Print the JSON Schema of an agent file's front matter, for editors."""
    from human42.cli.contribute import schema

    run(Output("agents schema", json), schema)
