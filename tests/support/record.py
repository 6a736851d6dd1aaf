"""Where the recordings of each release are."""

from pathlib import Path

FIXTURES = Path(__file__).parents[2] / "fixtures"
RELEASES = sorted(path.parent for path in FIXTURES.glob("*/database.sql.gz"))
