"""The `human42` command. Each command imports its work when it runs, so `--help` is instant."""

import os
import sys
from typing import Annotated

import typer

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
from substrate.gc_tuning import collect_seldom
from substrate.settings.folders import Folders

app = typer.Typer(
    help="One persistent, public mind made of about a hundred LLM agents.\n\n"
    "A world lives in the folder that HUMAN42_HOME names, by default your data directory.",
    no_args_is_help=True,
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


def main() -> None:
    collect_seldom()
    arguments = sys.argv[1:]
    if os.path.exists(Folders.from_environment().deploys):
        from human42.cli.handover import hand_over

        hand_over(arguments)
    try:
        sys.exit(app(arguments, prog_name="human42", standalone_mode=False))
    except typer.TyperException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", "human42")
        command = path.removeprefix("human42").strip()
        Output(command, "--json" in arguments).misused(error.format_message())
