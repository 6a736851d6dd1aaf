"""The agents and their standing."""

from sqlalchemy import (
    BigInteger,
    Integer,
    Text,
)

from substrate.db.columns import JSON, TIME, projection

agents = projection(
    "agents",
    name=Text,
    kind=Text,
    hue=Integer,
    weights=JSON,
    description_id=Text,
    persona_id=Text,
    author_id=Text,
    hook=Text,
    digest=Text,
    standing=BigInteger,
    low_since=Integer,
    status=Text,
    reason=Text,
    memory=Text,
    faults=Integer,
    hooked_tick=Integer,
)
pairs = projection("pairs", one=Text, other=Text, shared=JSON)
standings = projection("standings", agent=Text, seq=BigInteger, at=TIME, standing=BigInteger)
