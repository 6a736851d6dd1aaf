"""The commands that run a world and inspect it."""

import re
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated, Final

import typer

from human42.cli.commands.options import Json
from human42.cli.output import Output, run

world = typer.Typer()

_UNITS: Final = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


class Level(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def _time(typed: str) -> datetime:
    if ago := re.fullmatch(r"([0-9]{1,5})([smhd])", typed):
        return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
    try:
        given = datetime.fromisoformat(typed)
    except ValueError:
        raise typer.BadParameter(
            "write it as 2027-01-31 or 2027-01-31T09:00:00Z, or as 10m, 2h or 1d for so long ago"
        ) from None
    return given if given.tzinfo else given.replace(tzinfo=UTC)


_Time = Annotated[
    datetime | None,
    typer.Option(parser=_time, metavar="TIME", help="As 2027-01-31T09:00 (UTC), or an age: 10m."),
]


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
    since: _Time = None,
    until: _Time = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing new events.")] = False,
    json: Json = False,
) -> None:
    """Print the log of events."""
    from human42.cli.log import events
    from substrate.db.log import EventFilter

    async def work(out: Output) -> None:
        wanted = EventFilter.of(types or (), agent, thought, since, until)
        await events(out, wanted, after=after, limit=limit, follow=follow)

    run(Output("events", json), work)


@world.command()
def logs(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="WORDS", help="Only lines with all of them.")
    ] = None,
    processes: Annotated[
        list[str] | None,
        typer.Option("--process", "-p", metavar="NAME", help="Such as broker. May be repeated."),
    ] = None,
    level: Annotated[Level, typer.Option(help="This level and those above it.")] = Level.INFO,
    since: _Time = None,
    until: _Time = None,
    trace: Annotated[str | None, typer.Option(metavar="ID", help="One trace's lines.")] = None,
    thought: Annotated[
        str | None, typer.Option(metavar="ID", help="Lines that name a thought or a decision.")
    ] = None,
    lines: Annotated[
        int, typer.Option("--lines", "-n", min=0, max=10**6, help="How many of the latest.")
    ] = 200,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing new lines.")
    ] = False,
    json: Json = False,
) -> None:
    """Print what the processes have logged, in the order of time."""
    from contract.text import typed_id
    from human42.cli.process_logs import logs
    from human42.logs.lines import LineFilter

    sought = [*(words or ()), typed_id(thought or "")]
    wanted = LineFilter(level, since, until, trace and typed_id(trace), [*filter(None, sought)])
    run(
        Output("logs", json),
        lambda out: logs(out, processes or (), wanted, limit=lines, follow=follow),
    )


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
