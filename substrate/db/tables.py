"""The tables' columns, for building queries."""

from sqlalchemy import (
    BigInteger,
    LargeBinary,
    Text,
)

from substrate.db.columns import TEXT_IDS, TIME, table

log_head = table("log_head", seq=BigInteger, hash=Text)
events = table(
    "events",
    seq=BigInteger,
    type=Text,
    occurred_at=TIME,
    thought=Text,
    agent=Text,
    key=Text,
    canonical=LargeBinary,
    hash=Text,
)

texts = table(
    "texts",
    id=Text,
    thought=Text,
    origin=Text,
    visibility=Text,
    body=Text,
    salt=Text,
    quotes=TEXT_IDS,
)
presence = table("presence", process=Text, seen_at=TIME)
blobs = table("blobs", digest=Text, content=LargeBinary, kept_until=TIME)
