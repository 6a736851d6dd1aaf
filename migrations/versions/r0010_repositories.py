"""Pull requests, digests and incidents on the owner's repositories."""

from migrations.scripts import run_script

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    run_script("0010_repositories.sql")
