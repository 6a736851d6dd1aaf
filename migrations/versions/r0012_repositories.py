"""Pull requests, digests and incidents on the owner's repositories."""

from migrations.scripts import run_script

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    run_script("0012_repositories.sql")
