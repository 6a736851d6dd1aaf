"""Old calls in packs, which hold each line of their prompts once."""

from migrations.scripts import run_script

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    run_script("0016_call_packs.sql")
