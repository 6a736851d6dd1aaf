"""The commands for snapshots, restores and redaction."""

from pathlib import Path
from typing import Annotated

import typer

from human42.cli.commands.options import DryRun, Json, Yes
from human42.cli.output import Output, run

recovery = typer.Typer()


@recovery.command()
def snapshot(
    to: Annotated[Path | None, typer.Option(metavar="DIR", help="Also copy it here.")] = None,
    drill: Annotated[
        bool, typer.Option("--drill", help="Then restore it into scratch space, as a test.")
    ] = False,
    key_file: Annotated[
        Path | None,
        typer.Option(
            "--save-key", metavar="FILE", help="Only save the key to the copy in S3. - prints it."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Take a full snapshot now, and bring every copy up to date. It holds private data."""
    from human42.cli.recovery import save_key, snapshot

    if key_file:
        return run(Output("snapshot", json), lambda out: save_key(out, key_file))
    run(Output("snapshot", json), lambda out: snapshot(out, to, drill=drill))


@recovery.command()
def restore(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A folder, or s3://BUCKET/PREFIX.")
    ],
    until: Annotated[
        int | None, typer.Option(min=1, metavar="SEQ", help="An earlier state, up to this event.")
    ] = None,
    tombstones: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="A newer snapshot, whose deletions apply too."),
    ] = None,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The key to an encrypted snapshot.")
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Also check every text and vote, which takes longer.")
    ] = False,
    access_key_id: Annotated[
        str | None, typer.Option(metavar="ID", help="For S3: a key that may read the bucket.")
    ] = None,
    secret_key_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For S3: that key's secret, in mode 600.")
    ] = None,
    endpoint_url: Annotated[
        str | None, typer.Option(metavar="URL", help="For S3: the store, if it is not Amazon's.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(metavar="NAME", help="For S3: its region, if not us-east-1.")
    ] = None,
    json: Json = False,
) -> None:
    """Restore a snapshot, from a folder or from S3, into an empty world folder."""
    from human42.cli.recovery import restore

    newer = tombstones or ()
    for_s3 = {
        "access_key_id": access_key_id,
        "secret_key_file": secret_key_file and secret_key_file.expanduser().absolute(),
        "endpoint_url": endpoint_url,
        "region": region,
    }
    given = {name: str(value) for name, value in for_s3.items() if value is not None}
    run(
        Output("restore", json),
        lambda out: restore(out, source, until, newer, key, given, thorough=verify),
    )


@recovery.command()
def spent(dollars: str, json: Json = False) -> None:
    """After a restore, state what was spent since the snapshot. Paid calls then carry on."""
    from human42.cli.recovery import spent

    run(Output("spent", json), lambda out: spent(out, dollars))


@recovery.command()
def redact(
    subject: Annotated[str, typer.Argument(metavar="ID")],
    purge_history: Annotated[
        bool,
        typer.Option("--purge-history", help="Also rewrite git's history without its patch."),
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Remove a thought's or a decision's words, and all that quotes them, for good."""
    from human42.cli.recovery import redact

    run(
        Output("redact", json),
        lambda out: redact(out, subject, purge_history=purge_history, dry_run=dry_run, yes=yes),
    )
