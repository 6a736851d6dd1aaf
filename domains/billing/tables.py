"""The columns of money in."""

from sqlalchemy import BigInteger, Boolean, Date, Integer, Text

from substrate.db.columns import TIME, projection, table

balances = projection("balances", name=Text, micros=BigInteger)
postings = projection(
    "postings", name=Text, seq=BigInteger, at=TIME, event=Text, subject=Text, micros=BigInteger
)
income = projection(
    "income",
    day=Date,
    tips_micros=BigInteger,
    credits_micros=BigInteger,
    returned_micros=BigInteger,
)
payments = projection(
    "payments", id=Text, at=TIME, holder=Text, micros=BigInteger, reversed_micros=BigInteger
)
orders = projection(
    "orders",
    id=Text,
    seq=BigInteger,
    payer=Text,
    item=Text,
    micros=BigInteger,
    placed_at=TIME,
    thought=Text,
    decision=Text,
    state=Text,
    reason=Text,
    prohibited=Text,
    text_id=Text,
    text_digest=Text,
    allowed=Boolean,
    tick=Integer,
    round=Integer,
    relayed_seq=BigInteger,
    relayed_at=TIME,
)

checkouts = table(
    "checkouts",
    payment=Text,
    session=Text,
    payment_intent=Text,
    purpose=Text,
    account=Text,
    state=Text,
    currency=Text,
    minor_units=BigInteger,
    opened_at=TIME,
)
reversals = table("reversals", id=Text, payment=Text, cause=Text, minor_units=BigInteger)
payment_links = table(
    "payment_links",
    id=Text,
    purpose=Text,
    url=Text,
    amount_micros=BigInteger,
    problem=Text,
    swept_at=TIME,
)
polling = table(
    "polling",
    attempted_at=TIME,
    read_until=TIME,
    swept_at=TIME,
    sweep_wanted=Boolean,
    failures=Integer,
    failure=Text,
    live=Boolean,
    expected_until=TIME,
    awaited_until=TIME,
)
stripe_reads = table("stripe_reads", day=Date, reads=Integer)

accounts = table("accounts", id=Text, identity=Text, reference=Text)
account_sessions = table("account_sessions", digest=Text, account=Text, expires_at=TIME)
account_thoughts = table("account_thoughts", account=Text, thought=Text)
account_senders = table("account_senders", account=Text, sender=Text)
api_keys = table(
    "api_keys",
    id=Text,
    digest=Text,
    account=Text,
    name=Text,
    decisions_per_day=Integer,
    price_micros=BigInteger,
    made_at=TIME,
)
key_uses = table("key_uses", key=Text, day=Date, decisions=Integer)
