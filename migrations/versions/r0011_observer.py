"""The queues' observer: its events, and pauses that are its own."""

from migrations.scripts import run_script

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    run_script("0011_observer.sql")
