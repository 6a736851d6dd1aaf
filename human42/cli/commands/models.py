"""The `human42 models` commands."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from human42.cli.commands.options import DryRun, Json
from human42.cli.output import Output, run

models = typer.Typer(help="The registry of models.", no_args_is_help=True)


class Source(StrEnum):
    OLLAMA = "ollama"
    OPENROUTER = "openrouter"
    OPENAI = "openai"
    ANTHROPIC = "anthropic"
    GEMINI = "gemini"
    COMPATIBLE = "compatible"


@models.command("list")
def list_models(json: Json = False) -> None:
    """List the models, with their roles, prices, fit and share of the roster."""
    from human42.cli.models import list_models

    run(Output("models list", json), list_models)


@models.command()
def add(
    source: Annotated[Source, typer.Argument(case_sensitive=False, metavar="|".join(Source))],
    url: Annotated[str | None, typer.Option(help="The server's address, if not the usual.")] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Choose them yourself. May be repeated.")
    ] = None,
    price: Annotated[
        str | None,
        typer.Option(metavar="READ/WRITTEN", help="Their dollars for a million tokens: 1.25/10."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="What to call the provider.")] = None,
    monthly_usd: Annotated[
        str | None, typer.Option(metavar="DOLLARS", help="The most that a month may cost.")
    ] = None,
    key_file: Annotated[
        Path | None, typer.Option(help="A file that holds the key, or - for standard input.")
    ] = None,
    fallback: Annotated[
        bool | None,
        typer.Option(help="Keep the embedded models as the free fallback, as is usual."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show it, and write nothing.")] = False,
    json: Json = False,
) -> None:
    """Read a catalogue, staff the roles from it, and write the configuration."""
    from human42.cli.add_models import AddOptions, add

    asked = AddOptions(
        source.value, url, model or (), monthly_usd, key_file, fallback, dry_run, name, price
    )
    run(Output("models add", json), lambda out: add(out, asked))


@models.command()
def remove(
    name: Annotated[str, typer.Argument(metavar="MODEL|PROVIDER")],
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Take a model, or a provider with all of its models, out of the configuration."""
    from human42.cli.add_models import remove

    run(Output("models remove", json), lambda out: remove(out, name, dry_run=dry_run))


@models.command()
def check(json: Json = False) -> None:
    """Try each model with each kind of call that its roles make, under the cap."""
    from human42.cli.models import check

    run(Output("models check", json), check)


@models.command()
def resume(
    provider: Annotated[str, typer.Argument(metavar="MODEL|PROVIDER")], json: Json = False
) -> None:
    """Lift the suspension of a model that billed more than was reserved."""
    from human42.cli.models import resume

    run(Output("models resume", json), lambda out: resume(out, provider))
