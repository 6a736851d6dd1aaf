"""The free space on the world's disk, hour by hour."""

from migrations.scripts import run_script

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    run_script("0017_disk_samples.sql")
