"""The chat gateway's queues and role, and quiet hours."""

from migrations.scripts import run_script

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    run_script("0007_chat.sql")
