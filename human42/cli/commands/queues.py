"""`human42 queue stats` and `human42 runs`."""

from typing import Annotated

import typer

from human42.cli.commands.options import Json
from human42.cli.output import Output, run

queues = typer.Typer()
_queue = typer.Typer(help="The task queues.", no_args_is_help=True)
queues.add_typer(_queue, name="queue")


@_queue.command()
def stats(json: Json = False) -> None:
    """Show each queue's backlog, workers, holds and failures, and the observer's suggestions."""
    from human42.cli.queues import show_stats

    run(Output("queue stats", json), show_stats)


@queues.command()
def runs(
    kind: Annotated[
        str | None, typer.Option(metavar="TYPE", help="A workflow's type, such as idea or tick.")
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(
            "--state",
            metavar="STATE",
            help="stuck, running, completed, failed, cancelled, terminated, timed_out or "
            "continued.",
        ),
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="How many to list.")] = 20,
    json: Json = False,
) -> None:
    """List the workflow runs, with what each waits for or failed at."""
    from human42.cli.queues import list_runs

    run(Output("runs", json), lambda out: list_runs(out, kind, state, limit))
