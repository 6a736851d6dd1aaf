"""The options that many commands share."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, for programs.")]
Yes = Annotated[bool, typer.Option("--yes", help="Go ahead without being asked.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what it would do, and stop.")]
