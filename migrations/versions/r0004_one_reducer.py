"""Drops the copies of what only the rules read, and lets a step that keeps failing say so."""

from migrations.scripts import run_script

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    run_script("0004_one_reducer.sql")
