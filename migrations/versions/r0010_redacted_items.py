"""A redaction reaches the sources' items that have the thought's words."""

from migrations.scripts import run_script

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    run_script("0010_redacted_items.sql")
