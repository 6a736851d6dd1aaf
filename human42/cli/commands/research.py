"""The commands for research."""

from pathlib import Path
from typing import Annotated

import typer

from human42.cli.commands.options import Json
from human42.cli.output import Output, run

research = typer.Typer()

MaxCost = Annotated[str | None, typer.Option(metavar="DOLLARS", help="Needed with paid models.")]


@research.command()
def export(
    file: Path,
    first: Annotated[int | None, typer.Option("--from", min=1, metavar="TICK")] = None,
    last: Annotated[int | None, typer.Option("--to", min=1, metavar="TICK")] = None,
    json: Json = False,
) -> None:
    """Write the public part of the world as a bundle, or its votes as .csv or .parquet."""
    from human42.cli.bundles import export

    run(Output("export", json), lambda out: export(out, file, first, last))


@research.command()
def replay(
    file: Path,
    watch: Annotated[bool, typer.Option("--watch", help="Play it in the observatory.")] = False,
    speed: Annotated[float, typer.Option(min=0.01, max=10_000, help="With --watch.")] = 1,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="With --watch; 0 for any.")] = 0,
    histories: Annotated[bool, typer.Option(help="Replay the workflows too.")] = True,
    json: Json = False,
) -> None:
    """Work a bundle out again by the rules, and compare. Needs no server, model or network."""
    from human42.cli import bundles

    if watch:
        return run(Output("replay", json), lambda out: bundles.watch(out, file, speed, port))
    run(Output("replay", json), lambda out: bundles.replay(out, file, histories=histories))


@research.command()
def fork(
    file: Annotated[str, typer.Argument(metavar="BUNDLE|DECISION")],
    at: Annotated[
        int | None, typer.Option(min=1, metavar="TICK", help="Needed with a bundle.")
    ] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="AGENT")] = None,
    edit: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="An agent, changed or new.")
    ] = None,
    numbers: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=N", help="Such as committee.seats=5.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0)] = None,
    ticks: Annotated[int | None, typer.Option(min=1, help="Run only this many.")] = None,
    model: Annotated[str | None, typer.Option(help="Voice every seat with this model.")] = None,
    temperature: Annotated[float | None, typer.Option(min=0, max=2)] = None,
    prompts: Annotated[
        list[str] | None, typer.Option("--prompt", metavar="NAME=FILE", help="Replace a prompt.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, max=100, help="Run it this many times.")] = 1,
    keep: Annotated[Path | None, typer.Option(metavar="FILE", help="Keep it as a bundle.")] = None,
    control: Annotated[
        bool, typer.Option("--control", help="Also resample with no change.")
    ] = False,
    max_cost: MaxCost = None,
    json: Json = False,
) -> None:
    """Run a bundle or a decision again with something changed, and see what comes out otherwise."""
    from human42.cli.forking import ForkOptions, fork

    changed = [*(numbers or ()), *([] if seed is None else [f"seed={seed}"])]
    asked = ForkOptions(
        source=file,
        at=at,
        ticks=ticks,
        removed=remove or (),
        edited=edit or (),
        numbers=changed,
        model=model,
        temperature=temperature,
        prompts=prompts or (),
        repeat=repeat,
        control=control,
        keep=keep,
        max_cost=max_cost,
    )
    run(Output("fork", json), lambda out: fork(out, asked))


@research.command("eval")
def evaluate(
    file: Annotated[Path, typer.Argument(metavar="FILE.csv")],
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first rows.")] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not resume.")] = False,
    baselines: Annotated[bool, typer.Option(help="Also ask each model alone.")] = True,
    table: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="Write the answers as .csv or .parquet."),
    ] = None,
    weigh: Annotated[
        bool, typer.Option("--weigh", help="Write each model's accuracy to the configuration.")
    ] = False,
    max_cost: MaxCost = None,
    json: Json = False,
) -> None:
    """Measure committees, decisions or the moderator on labelled rows."""
    from human42.cli.evaluating import EvalOptions, evaluate

    asked = EvalOptions(file, limit, max_cost, fresh, baselines, table, weigh)
    run(Output("eval", json), lambda out: evaluate(out, asked))
