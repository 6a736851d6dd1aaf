"""The commands for decisions and memory, and the owner's ways in."""

from pathlib import Path
from typing import Annotated

import typer

from human42.cli.commands.options import DryRun, Json, Yes
from human42.cli.output import Output, run

asking = typer.Typer()

Reports = Annotated[
    list[Path] | None,
    typer.Option("--report", metavar="FILE", help="Write a decision to a .md or .html file."),
]


def _not_empty(typed: str) -> str:
    """A script's unset variable would otherwise send the current folder, or drop the option."""
    if not typed:
        raise typer.BadParameter("it is empty")
    return typed


@asking.command()
def ask(
    question: str,
    options: Annotated[list[str] | None, typer.Option("--option", help="May be repeated.")] = None,
    context: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH",
            parser=lambda typed: Path(_not_empty(typed)),
            help="A document, a folder, or - for standard input. May be repeated.",
        ),
    ] = None,
    expected: Annotated[
        list[str] | None,
        typer.Option(
            "--expect",
            metavar="OPTION",
            help="Exit with 0 if this wins, 3 if another does, and 4 if none. May be repeated.",
        ),
    ] = None,
    seats: Annotated[int | None, typer.Option(min=1, max=25)] = None,
    max_cost: Annotated[str | None, typer.Option(metavar="DOLLARS")] = None,
    local_only: Annotated[
        bool, typer.Option("--local-only", help="Use only models on your own machines.")
    ] = False,
    agents: Annotated[
        list[str] | None, typer.Option("--agent", help="Seat this agent. May be repeated.")
    ] = None,
    panel: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", parser=_not_empty, help="Seat this set of agents."),
    ] = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", help="Use only this model. May be repeated.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**53 - 1)] = None,
    libraries: Annotated[
        list[str] | None,
        typer.Option("--library", metavar="NAME", help="Draw on this library. May be repeated."),
    ] = None,
    follow: Annotated[
        str | None,
        typer.Option(
            metavar="ID", parser=_not_empty, help="Keep that decision's files and committee."
        ),
    ] = None,
    tools: Annotated[
        bool | None, typer.Option(help="Let seats call tools. Unset, if they have a use for any.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show who would sit and the cost, and stop.")
    ] = False,
    reports: Reports = None,
    json: Json = False,
) -> None:
    """Ask for a private decision. Starts the world for it, if none is running."""
    from human42.cli.ask import AskOptions, ask

    given = AskOptions(
        question=question,
        options=options or (),
        context=context or (),
        seats=seats,
        max_cost=max_cost,
        local_only=local_only,
        reports=reports or (),
        agents=agents or (),
        panel=panel,
        models=models or (),
        seed=seed,
        dry_run=dry_run,
        tools=tools,
        libraries=libraries or (),
        follows=follow,
        expected=expected or (),
    )
    run(Output("ask", json), lambda out: ask(out, given), is_check=bool(expected))


@asking.command()
def decisions(
    search: Annotated[str, typer.Argument(help="Words in a question or its options.")] = "",
    before: Annotated[int | None, typer.Option(min=0, max=2**53 - 1, metavar="SEQ")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100)] = 20,
    json: Json = False,
) -> None:
    """List or search your decisions, newest first."""
    from human42.cli.decisions import list_own

    run(Output("decisions", json), lambda out: list_own(out, search, before, limit))


@asking.command()
def retry(decision: Annotated[str, typer.Argument(metavar="ID")], json: Json = False) -> None:
    """Take up a decision that failed, from where it stopped."""
    from human42.cli.decisions import retry

    run(Output("retry", json), lambda out: retry(out, decision))


@asking.command()
def outcome(
    decision: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    option: Annotated[str, typer.Argument(metavar="[OPTION]")] = "",
    json: Json = False,
) -> None:
    """Record the option that proved right. With no ID, show how past decisions turned out."""
    from human42.cli.decisions import outcome

    run(Output("outcome", json), lambda out: outcome(out, decision, option))


@asking.command()
def publish(
    decision: Annotated[str, typer.Argument(metavar="ID")],
    words: Annotated[
        bool | None,
        typer.Option(help="Also the seats' remarks and reasons. Unset, only if it had no context."),
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Show what would be public, and then publish a decision for good. Its files stay private."""
    from human42.cli.decisions import publish

    run(
        Output("publish", json),
        lambda out: publish(out, decision, words=words, dry_run=dry_run, yes=yes),
    )


@asking.command()
def recall(
    query: str, limit: Annotated[int, typer.Option(min=1, max=50)] = 10, json: Json = False
) -> None:
    """Find past verdicts, and passages of your libraries, by their meaning."""
    from human42.cli.thoughts import recall

    run(Output("recall", json), lambda out: recall(out, query, limit))


@asking.command()
def mcp(
    folders: Annotated[
        list[Path] | None,
        typer.Option(
            "--folder", metavar="PATH", help="Let the editor name files in it. May be repeated."
        ),
    ] = None,
) -> None:
    """Serve MCP on standard input and output. An editor runs this."""
    from human42.cli.mcp_relay import serve

    run(Output("mcp", False), lambda out: serve(folders or ()))


@asking.command()
def sign_in(json: Json = False) -> None:
    """Print a link that signs a browser in as the owner, once."""
    from human42.cli.access import sign_in

    run(Output("sign-in", json), sign_in)


@asking.command()
def token(
    renew: Annotated[bool, typer.Option("--renew", help="Replace it with a new one.")] = False,
    json: Json = False,
) -> None:
    """Print the owner's token, for programs."""
    from human42.cli.access import token

    run(Output("token", json), lambda out: token(out, renew=renew))
