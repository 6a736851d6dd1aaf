"""The settings of docs/deploying.md."""

from typing import Annotated

from pydantic import Field, StringConstraints

from substrate.settings.values import Name, Section

Command = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Deploying(Section):
    checks: tuple[Command, ...] = Field(
        (
            "python -m pip check",
            "python -P -c 'import human42.cli.up'",
            "human42 replay fixtures/recording.zip",
        ),
        min_length=1,
    )
    """Shell commands that must all [pass on a release](deploying.md#checks) before it is used."""
    extras: tuple[Name, ...] = ()
    """Extras to install, such as `slack` or `dev`, beside those that the world already has."""
    check_seconds: float = Field(1800, gt=0, le=86_400)
    """How long each check may take."""
    probation_seconds: float = Field(900, gt=0, le=86_400)
    """How long a new release has to start and prove healthy, with any download that it needs."""
