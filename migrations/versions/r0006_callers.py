"""What MCP and the OpenAI route need: whether a result was collected, and its tokens."""

from migrations.scripts import run_script

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    run_script("0006_callers.sql")
