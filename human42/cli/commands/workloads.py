"""The `human42 workload` commands."""

from pathlib import Path
from typing import Annotated

import typer

from human42.cli.commands.options import Json, Yes
from human42.cli.output import Output, run

workload = typer.Typer(help="Carry a plan out on a copy of a repository.", no_args_is_help=True)
sandboxes = typer.Typer(help="A runner's sandboxes.", no_args_is_help=True)
workload.add_typer(sandboxes, name="sandboxes")

Id = Annotated[str, typer.Argument(metavar="ID")]
Wait = Annotated[bool, typer.Option("--wait", help="Follow it to its end, and fail if it does.")]
Patch = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Wait, and write its patch to this file.")
]
_REPOSITORY_HELP = "The top folder of a git repository, or its address."


@workload.command("run")
def start(
    plan: Annotated[Path, typer.Argument(metavar="PLAN.json", help="Or - for standard input.")],
    repo: Annotated[str, typer.Option(metavar="PATH_OR_URL", help=_REPOSITORY_HELP)],
    base: Annotated[str, typer.Option(metavar="REV", help="The commit to start from.")] = "HEAD",
    patch: Patch = None,
    wait: Wait = False,
    network: Annotated[
        bool, typer.Option("--network", help="Let its commands reach the network.")
    ] = False,
    seconds: Annotated[
        int | None, typer.Option(min=1, max=21_600, help="How long one command may run.")
    ] = None,
    max_cost: Annotated[str | None, typer.Option(metavar="DOLLARS", help="Its purse.")] = None,
    json: Json = False,
) -> None:
    """Run a plan's stages in sandboxes, and get back a patch. Your checkout is only read."""
    from human42.cli.workloads import RunOptions, start

    options = RunOptions(plan, repo, base, patch, wait, network, seconds, max_cost)
    run(Output("workload run", json), lambda out: start(out, options))


@workload.command()
def plan(
    goal: str,
    repo: Annotated[
        str | None, typer.Option(metavar="PATH_OR_URL", help="Show the model its files' names.")
    ] = None,
    json: Json = False,
) -> None:
    """Have a model draft a plan, and print it for you to read. Nothing is run."""
    from human42.cli.workloads import draft

    run(Output("workload plan", json), lambda out: draft(out, goal, repo))


@workload.command("list")
def list_all(limit: Annotated[int, typer.Option(min=1, max=1000)] = 20, json: Json = False) -> None:
    """List the workloads, newest first."""
    from human42.cli.workloads import list_all

    run(Output("workload list", json), lambda out: list_all(out, limit))


@workload.command()
def show(
    workload: Id,
    patch: Patch = None,
    stage: Annotated[
        str | None, typer.Option(metavar="ID", help="With --patch, only this stage's own changes.")
    ] = None,
    wait: Wait = False,
    json: Json = False,
) -> None:
    """Show a workload's stages, files and verification."""
    from human42.cli.workloads import save_stage, show

    out = Output("workload show", json)
    if stage is None:
        return run(out, lambda out: show(out, workload, patch, wait=wait))
    run(out, lambda out: save_stage(out, workload, stage, patch))


@workload.command()
def logs(
    workload: Id,
    stage: Annotated[str | None, typer.Argument(help="A stage's id, or verify.")] = None,
    json: Json = False,
) -> None:
    """Print what a workload's commands printed, and what its models answered and did."""
    from human42.cli.workloads import logs

    run(Output("workload logs", json), lambda out: logs(out, workload, stage))


@workload.command()
def cancel(workload: Id, json: Json = False) -> None:
    """Stop a workload, and wait until its commands have stopped."""
    from human42.cli.workloads import cancel

    run(Output("workload cancel", json), lambda out: cancel(out, workload))


@workload.command()
def remove(workload: Id, yes: Yes = False, json: Json = False) -> None:
    """Forget a workload that has ended, with its plan, logs and patches."""
    from human42.cli.workloads import remove

    run(Output("workload remove", json), lambda out: remove(out, workload, yes=yes))


@sandboxes.command("list")
def list_sandboxes(json: Json = False) -> None:
    """List the sandboxes that are in use, and any that a crash left behind."""
    from human42.cli.sandboxes import list_sandboxes

    run(Output("workload sandboxes list", json), list_sandboxes)


@sandboxes.command()
def cleanup(json: Json = False) -> None:
    """Remove the sandboxes that are not in use."""
    from human42.cli.sandboxes import cleanup

    run(Output("workload sandboxes cleanup", json), cleanup)


@sandboxes.command()
def check(json: Json = False) -> None:
    """Run the canary, a trial job that shows whether a new sandbox works."""
    from human42.cli.sandboxes import check

    run(Output("workload sandboxes check", json), check, is_check=True)
