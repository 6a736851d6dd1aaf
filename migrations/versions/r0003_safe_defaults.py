"""What the public, the owner and an account may each read and erase."""

from migrations.scripts import run_script

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for part in ("decisions", "privacy", "accounts", "operations", "pages"):
        run_script(f"0003_{part}.sql")
