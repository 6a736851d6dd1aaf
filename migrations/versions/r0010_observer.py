"""The queues' observer: its events, and pauses that are its own."""

from migrations.scripts import run_script

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    run_script("0010_observer.sql")
