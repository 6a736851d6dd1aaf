"""Tasks, their approval codes, and what the mirror has shown of them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Integer,
    Text,
)

from substrate.db.columns import TIME, projection, table

approval_codes = table("approval_codes", code=Text, thought=Text, offer_seq=BigInteger)
tasks = projection(
    "tasks",
    thought=Text,
    number=Integer,
    kind=Text,
    stage=Text,
    opened_seq=BigInteger,
    changed_seq=BigInteger,
    changed_at=TIME,
    base=Text,
    hold=Text,
    grade_after_tick=Integer,
)
mirrors = table(
    "mirrors", repository=Text, commit=Text, failure=Text, failed_at=TIME, paused_until=TIME
)
mirrored = table(
    "mirrored",
    repository=Text,
    thought=Text,
    number=Integer,
    item=Integer,
    commit=Text,
    version=BigInteger,
    closed=Boolean,
    blanked=Boolean,
)
