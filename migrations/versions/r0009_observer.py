"""The queues' observer: its events, and pauses that are its own."""

from migrations.scripts import run_script

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    run_script("0009_observer.sql")
