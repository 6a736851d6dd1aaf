"""A question's form is kept with its thought."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("ALTER TABLE thoughts ADD form text")
