"""Searched contexts, libraries, follow-ups, outcomes, and the tools and skills that agents name."""

from migrations.scripts import run_script

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    run_script("0005_evidence.sql")
