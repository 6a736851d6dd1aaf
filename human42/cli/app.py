"""Every command. Each imports its work when it runs, so that `--help` and Tab are quick."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Final, NoReturn

import typer
from typer._completion_classes import completion_init
from typer._completion_shared import get_completion_script

from human42.cli.commands.agents import agents
from human42.cli.commands.asking import asking
from human42.cli.commands.changes import changes
from human42.cli.commands.control import control
from human42.cli.commands.hosts import hosts
from human42.cli.commands.library import library
from human42.cli.commands.models import models
from human42.cli.commands.queues import queues
from human42.cli.commands.recovery import recovery
from human42.cli.commands.releases import deploying, releases
from human42.cli.commands.renderer import renderer
from human42.cli.commands.research import research
from human42.cli.commands.sources import sources
from human42.cli.commands.thoughts import thoughts
from human42.cli.commands.workloads import workload
from human42.cli.commands.world import world
from human42.cli.output import Output

_COMPLETE_VARIABLE: Final = "_HUMAN42_COMPLETE"


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


app = typer.Typer(
    help="One persistent, public mind made of about a hundred LLM agents.\n\n"
    "A world lives in the folder that HUMAN42_HOME names, by default your data directory.",
    no_args_is_help=True,
    # Typer's own options guess the shell, and rewrite its start-up files.
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(world)
app.add_typer(thoughts)
app.add_typer(asking)
app.add_typer(changes)
app.add_typer(control)
app.add_typer(queues)
app.add_typer(recovery)
app.add_typer(agents, name="agents")
app.add_typer(renderer, name="renderer")
app.add_typer(models, name="models")
app.add_typer(library, name="library")
app.add_typer(sources, name="sources")
app.add_typer(workload, name="workload")
app.add_typer(research)
app.add_typer(hosts)
app.add_typer(deploying)
app.add_typer(releases, name="releases")


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"human42 {version('human42')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def completion(shell: Shell) -> None:
    """Print the script that makes Tab complete commands and options in a shell."""
    print(get_completion_script(prog_name="human42", complete_var=_COMPLETE_VARIABLE, shell=shell))


def run_command(arguments: Sequence[str]) -> NoReturn:
    completion_init()
    try:
        sys.exit(app(arguments, "human42", _COMPLETE_VARIABLE, standalone_mode=False))
    except typer.TyperException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", "human42")
        command = path.removeprefix("human42").strip()
        Output(command, "--json" in arguments).misused(error.format_message())
