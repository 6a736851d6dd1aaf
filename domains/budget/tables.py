"""Model calls, what they cost, and how each model is faring."""

from dataclasses import fields

from sqlalchemy import (
    BigInteger,
    Boolean,
    Date,
    Integer,
    Text,
)

from mind.fit import Tally
from substrate.db.columns import TEXT_IDS, TIME, projection, table

unstated_spending = table("unstated_spending", since=TIME)
calls = table(
    "calls",
    id=Text,
    key=Text,
    purpose=Text,
    role=Text,
    sub_cap=Text,
    model=Text,
    provider=Text,
    thought=Text,
    tick=Integer,
    agent=Text,
    decision=Text,
    purse=Text,
    quotes=TEXT_IDS,
    request=Text,
    reply=Text,
    salt=Text,
    day=Date,
    reserved_micros=BigInteger,
    cost_micros=BigInteger,
    outcome=Text,
    issued_at=TIME,
    deadline=TIME,
    returned_at=TIME,
    sealed=Boolean,
    logged=Boolean,
)
model_states = projection("model_states", name=Text, state=Text, reason=Text, since=TIME)
suspensions = projection("suspensions", provider=Text, since=TIME)
spend = projection(
    "spend",
    day=Date,
    sub_cap=Text,
    role=Text,
    provider=Text,
    model=Text,
    calls=BigInteger,
    micros=BigInteger,
)
draws = projection("draws", sub_cap=Text, micros=BigInteger, at=TIME)
fits = projection(
    "fits", agent=Text, model=Text, **dict.fromkeys((f.name for f in fields(Tally)), BigInteger)
)
