"""Pull requests, digests and incidents on the owner's repositories."""

from migrations.scripts import run_script

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    run_script("0011_repositories.sql")
