"""What has been erased, by id."""

from sqlalchemy import (
    Text,
)

from substrate.db.columns import table

erased = table("erased", id=Text, subject=Text)
tombstones = table("tombstones", id=Text)
