"""Workloads, their stages, and the files that their jobs exchange with a runner."""

from migrations.scripts import run_script

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    run_script("0009_workloads.sql")
