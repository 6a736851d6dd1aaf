"""The files to which old calls and histories move."""

from migrations.scripts import run_script

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    run_script("0019_archives.sql")
