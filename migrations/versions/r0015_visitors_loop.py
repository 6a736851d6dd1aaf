"""Changes that are about the observatory, and visitors' answers about what they saw."""

from migrations.scripts import run_script

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    run_script("0015_visitors_loop.sql")
