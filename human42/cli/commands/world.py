"""The commands that run a world and inspect it."""

from datetime import datetime
from typing import Annotated

import typer

from human42.cli.output import Json, Output, run

world = typer.Typer()


def _time(typed: str) -> datetime:
    try:
        return datetime.fromisoformat(typed)
    except ValueError:
        raise typer.BadParameter("write it as 2027-01-31 or 2027-01-31T09:00:00Z") from None


@world.command()
def up(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65_535, help="The public port: 8042 unless configured; 0 for any."),
    ] = None,
    json: Json = False,
) -> None:
    """Run the world in the foreground, until Ctrl-C."""
    from human42.cli.up import up

    run(Output("up", json), lambda out: up(out, port))


@world.command()
def status(json: Json = False) -> None:
    """Show the tick, the thoughts, the models and the money."""
    from human42.cli.status import status

    run(Output("status", json), status)


@world.command()
def events(
    after: Annotated[int, typer.Option(min=0, max=2**53, help="Start after this seq.")] = 0,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="At most this many.")] = 1000,
    types: Annotated[list[str] | None, typer.Option("--type", help="May be repeated.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    thought: Annotated[str | None, typer.Option(metavar="ID")] = None,
    since: Annotated[datetime | None, typer.Option(parser=_time, metavar="TIME")] = None,
    until: Annotated[datetime | None, typer.Option(parser=_time, metavar="TIME")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing new events.")] = False,
    json: Json = False,
) -> None:
    """Print the log."""
    from human42.cli.log import events
    from substrate.db.log import EventFilter

    async def work(out: Output) -> None:
        wanted = EventFilter.of(types or (), agent, thought, since, until)
        await events(out, wanted, after=after, limit=limit, follow=follow)

    run(Output("events", json), work)


@world.command()
def verify(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Also rebuild the projections and compare them.")
    ] = False,
    json: Json = False,
) -> None:
    """Check the hash chain, every text's digest and every vote's commitment."""
    from human42.cli.log import verify_log

    run(Output("verify", json), lambda out: verify_log(out, rebuild=rebuild))


@world.command()
def doctor(json: Json = False) -> None:
    """Check the set-up and the running world, and say how to mend what is wrong."""
    from human42.cli.doctor import doctor

    run(Output("doctor", json), doctor)
