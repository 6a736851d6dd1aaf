"""The commands for stopping the mind, and for what it tells its owner."""

from typing import Annotated

import typer

from human42.cli.commands.options import Json
from human42.cli.output import Output, run

control = typer.Typer()

_Queue = Annotated[
    str | None, typer.Option(metavar="Q", help="engine, broker, broker-intake or runner.")
]


@control.command()
def kill(json: Json = False) -> None:
    """Stop all thinking until `resume`, across restarts. Works with every server down."""
    from human42.cli.kill import kill

    run(Output("kill", json), kill)


@control.command()
def pause(
    queue: _Queue = None,
    length: Annotated[str, typer.Option("--for", metavar="TIME", help="As 90s, 2h or 1d.")] = "30m",
    json: Json = False,
) -> None:
    """Hold the mind, or one queue, for 30 minutes or as long as you say."""
    from human42.cli.control import pause

    run(Output("pause", json), lambda out: pause(out, queue, length))


@control.command()
def resume(queue: _Queue = None, json: Json = False) -> None:
    """Lift a kill and every pause, or the pause of one queue."""
    from human42.cli.control import resume

    run(Output("resume", json), lambda out: resume(out, queue))


@control.command()
def incidents(
    days: Annotated[int, typer.Option(min=1, max=3650, help="How far to look back.")] = 30,
    json: Json = False,
) -> None:
    """List the times when the mind stopped thinking, or was held."""
    from human42.cli.control import incidents

    run(Output("incidents", json), lambda out: incidents(out, days))


@control.command()
def messages(
    test: Annotated[bool, typer.Option("--test", help="Send one to every channel.")] = False,
    json: Json = False,
) -> None:
    """List the latest messages to the owner, and whether each was delivered."""
    from human42.cli.messages import list_messages, try_channels

    run(Output("messages", json), try_channels if test else list_messages)


@control.command()
def digest(json: Json = False) -> None:
    """Print the digest of the seven days that end today."""
    from human42.cli.messages import digest

    run(Output("digest", json), digest)
