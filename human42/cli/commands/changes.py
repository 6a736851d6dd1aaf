"""The owner's commands for self-change."""

from pathlib import Path
from typing import Annotated

import typer

from human42.cli.commands.options import Json
from human42.cli.output import Output, run

changes = typer.Typer()
task = typer.Typer(help="A graduated change's task.", no_args_is_help=True)
changes.add_typer(task, name="task")

Thought = Annotated[str, typer.Argument(metavar="ID", help="The thought's.")]


@changes.command()
def approvals(json: Json = False) -> None:
    """List the patches and proposals that are waiting for you."""
    from human42.cli.changes import approvals

    run(Output("approvals", json), approvals)


@changes.command()
def approve(
    thought: Thought,
    commit: Annotated[str, typer.Option(help="Only if the patch is still this commit.")] = "",
    repo: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Have a proposal become a pull request there."),
    ] = None,
    json: Json = False,
) -> None:
    """Have a patch merged, or accept a proposal."""
    from human42.cli.changes import decide

    run(
        Output("approve", json),
        lambda out: decide(out, thought, approves=True, commit=commit, repository=repo),
    )


@changes.command()
def repositories(json: Json = False) -> None:
    """List your repositories, and what became of the proposals that you accepted for them."""
    from human42.cli.repositories import list_all

    run(Output("repositories", json), list_all)


@changes.command()
def reject(
    thought: Thought,
    reason: Annotated[str, typer.Option(help="Why. It is shown on the thought's page.")] = "",
    json: Json = False,
) -> None:
    """Drop a task, or decline a proposal."""
    from human42.cli.changes import decide

    run(Output("reject", json), lambda out: decide(out, thought, approves=False, reason=reason))


@changes.command()
def alive(
    waive_approval: Annotated[
        bool, typer.Option("--waive-approval", help="Merge what passes review, without you.")
    ] = False,
    json: Json = False,
) -> None:
    """Declare the mind alive, so that its own agents review its patches. It cannot be undone."""
    from human42.cli.changes import alive

    run(Output("alive", json), lambda out: alive(out, waive_approval=waive_approval))


@task.command()
def patch(
    thought: Thought,
    file: Annotated[Path, typer.Argument(help="A unified diff, or - for standard input.")],
    json: Json = False,
) -> None:
    """Supply a task's patch yourself."""
    from human42.cli.changes import patch

    run(Output("task patch", json), lambda out: patch(out, thought, file))
