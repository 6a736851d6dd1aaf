"""A decision's public row, and its private question, context and acts."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Integer,
    Text,
)

from substrate.db.columns import JSON, TIME, projection, table

questions = table(
    "questions",
    decision=Text,
    asker=Text,
    idempotency_key=Text,
    fingerprint=Text,
    asked=JSON,
    convened=JSON,
    waiting_for=Text,
    waiting_until=TIME,
)
contexts = table("contexts", decision=Text, documents=JSON)
decision_acts = table(
    "decision_acts",
    decision=Text,
    step=Text,
    round=Integer,
    seat=Integer,
    at=TIME,
    act=JSON,
    sealed=JSON,
    blocked=Text,
)
decisions = projection(
    "decisions",
    id=Text,
    seq=BigInteger,
    origin=Text,
    asked_at=TIME,
    closed_at=TIME,
    published=Boolean,
    words_published=Boolean,
    redacted=Boolean,
    cost_micros=BigInteger,
)
