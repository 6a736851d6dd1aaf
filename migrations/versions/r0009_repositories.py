"""Pull requests, digests and incidents on the owner's repositories."""

from migrations.scripts import run_script

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    run_script("0009_repositories.sql")
