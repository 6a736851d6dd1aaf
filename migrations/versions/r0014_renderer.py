"""The engine publishes the mind's renderer."""

from migrations.scripts import run_script

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    run_script("0014_renderer.sql")
