"""Snapshots, archived histories, messages, and the owner's sessions."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Integer,
    LargeBinary,
    Text,
)

from substrate.db.columns import JSON, TIME, table

histories = table(
    "histories",
    workflow_id=Text,
    run_id=Text,
    workflow_type=Text,
    tick=Integer,
    started_at=TIME,
    closed_at=TIME,
    content=LargeBinary,
)
unshipped = table("unshipped", table_name=Text, key=JSON)
shipped = table("shipped", piece=Text)
copies = table("copies", place=Text, seq=BigInteger, verified_at=TIME, failure=Text)
messages = table(
    "messages",
    id=Text,
    number=BigInteger,
    kind=Text,
    topic=Text,
    title=Text,
    body=Text,
    path=Text,
    at=TIME,
    repeats=Integer,
)
deliveries = table(
    "deliveries", message=Text, channel=Text, state=Text, attempts=Integer, at=TIME, failure=Text
)
reported = table("reported", only_row=Boolean, seq=BigInteger)
passes = table("passes", digest=Text, kind=Text, expires_at=TIME)
