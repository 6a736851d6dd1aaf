"""What MCP and the OpenAI route need: whether a result was collected, and its tokens."""

from migrations.scripts import run_script

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    run_script("0007_callers.sql")
