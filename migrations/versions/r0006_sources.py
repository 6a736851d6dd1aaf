"""Feeds, mailboxes, forges and webhooks as sources of thoughts."""

from migrations.scripts import run_script

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    run_script("0006_sources.sql")
