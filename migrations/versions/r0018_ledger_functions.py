"""The statements that every model call runs, as functions that keep their plans."""

from migrations.scripts import run_script

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    run_script("0018_ledger_functions.sql")
