"""A redaction reaches the sources' items that have the thought's words."""

from migrations.scripts import run_script

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    run_script("0009_redacted_items.sql")
