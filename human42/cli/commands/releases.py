"""The commands that attest and deploy a new substrate."""

from typing import Annotated

import typer

from human42.cli.commands.options import Json, Yes
from human42.cli.output import Output, run

deploying = typer.Typer()
releases = typer.Typer(
    help="The commits of Human42 itself that may run this world.", no_args_is_help=True
)

Revision = Annotated[str, typer.Argument(metavar="REV", help="A commit's id, a branch or a tag.")]
Repository = Annotated[
    str | None,
    typer.Option(
        "--repo", metavar="PATH_OR_URL", help="By default, where Human42 was installed from."
    ),
]


@deploying.command()
def deploy(revision: Revision, repository: Repository = None, json: Json = False) -> None:
    """Install an attested commit, check it and switch to it. It rolls back if it is unhealthy."""
    from human42.cli.deploy import deploy

    run(Output("deploy", json), lambda out: deploy(out, revision, repository))


@releases.command()
def attest(
    revision: Revision, repository: Repository = None, yes: Yes = False, json: Json = False
) -> None:
    """Allow the exact commit that REV names now to be deployed."""
    from human42.cli.releases import attest

    run(Output("releases attest", json), lambda out: attest(out, revision, repository, yes=yes))


@releases.command()
def withdraw(commit: str, json: Json = False) -> None:
    """Take an attestation back, so that its commit can be neither deployed nor started."""
    from human42.cli.releases import withdraw

    run(Output("releases withdraw", json), lambda out: withdraw(out, commit))


@releases.command("list")
def list_all(json: Json = False) -> None:
    """Show what runs the world, what is attested, and how each deploy ended."""
    from human42.cli.releases import list_all

    run(Output("releases list", json), list_all)


@releases.command()
def leave(json: Json = False) -> None:
    """Go back to the plain installation, which is the one that this is typed in."""
    from human42.cli.deploy import leave

    run(Output("releases leave", json), leave)


@releases.command(hidden=True)
def probation(json: Json = False) -> None:
    """Start the world closed and held, and say whether it is healthy."""
    from human42.cli.deploy import probation

    run(Output("releases probation", json), probation)
