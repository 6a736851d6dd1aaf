"""What MCP and the OpenAI route need: whether a result was collected, and its tokens."""

from migrations.scripts import run_script

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    run_script("0008_callers.sql")
