"""The world's one row, and its incidents."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Integer,
    Text,
)

from substrate.db.columns import JSON, TIME, projection

world = projection(
    "world",
    created_at=TIME,
    standing_supply=BigInteger,
    parameters=JSON,
    roster_commit=Text,
    attested_commit=Text,
    contract_version=Integer,
    framings=JSON,
    revive=ARRAY(Text),
    rung=Text,
)
incidents = projection("incidents", seq=BigInteger, kind=Text, subject=Text, since=TIME, until=TIME)
