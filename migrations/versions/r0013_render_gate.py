"""The render gate's measures and pictures, and the render grader's answers."""

from migrations.scripts import run_script

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    run_script("0013_render_gate.sql")
