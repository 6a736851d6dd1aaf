"""The tables' columns, for building queries."""

from dataclasses import fields
from typing import Final

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Date,
    Integer,
    LargeBinary,
    Text,
)

from mind.fit import Tally
from substrate.store.columns import JSON, TEXT_IDS, TIME, table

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
receipts = table(
    "receipts",
    thought=Text,
    sender=Text,
    address=Text,
    tokenless=Boolean,
    origin=Text,
    fingerprint=Text,
    stated_kind=Text,
    idempotency_key=Text,
    joined=Boolean,
    seen=Boolean,
    received_at=TIME,
)
presence = table("presence", process=Text, seen_at=TIME)
blobs = table("blobs", digest=Text, content=LargeBinary, kept_until=TIME)
memories = table("memories", id=BigInteger, thought=Text, vector=LargeBinary)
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
erased = table("erased", id=Text, subject=Text)
tombstones = table("tombstones", id=Text)
unshipped = table("unshipped", table_name=Text, key=JSON)
shipped = table("shipped", piece=Text)
copies = table("copies", place=Text, seq=BigInteger, verified_at=TIME, failure=Text)
unstated_spending = table("unstated_spending", since=TIME)
approval_codes = table("approval_codes", code=Text, thought=Text, offer_seq=BigInteger)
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
ballots = table("ballots", tick=Integer, thought=Text, closed=Boolean)
sealed_votes = table(
    "sealed_votes",
    tick=Integer,
    thought=Text,
    agent=Text,
    model=Text,
    stance=Integer,
    forecast=Integer,
    rationale=Text,
    rationale_salt=Text,
    erased_digest=Text,
    quotes=TEXT_IDS,
    salt=Text,
)

world = table(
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
agents = table(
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
pairs = table("pairs", one=Text, other=Text, shared=JSON)
daydreams = table("daydreams", seq=BigInteger, at=TIME)
decisions = table(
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
standings = table("standings", agent=Text, seq=BigInteger, at=TIME, standing=BigInteger)
assessors = table("assessors", name=Text, assessed=Integer, norms=JSON, calibrated_after=Integer)
model_states = table("model_states", name=Text, state=Text, reason=Text, since=TIME)
suspensions = table("suspensions", provider=Text, since=TIME)
thoughts = table(
    "thoughts",
    id=Text,
    seq=BigInteger,
    opened_seq=BigInteger,
    changed_seq=BigInteger,
    origin=Text,
    sender=Text,
    text_id=Text,
    stage=Text,
    kind=Text,
    form=Text,
    received_at=TIME,
    joined=Integer,
    prohibited=Text,
    strike=Boolean,
    assessor=Text,
    features=JSON,
    pooled_seq=BigInteger,
    hastened_seq=BigInteger,
    eligible_tick=Integer,
    expiry=Text,
    redacted=Boolean,
    closed_seq=BigInteger,
    closed_at=TIME,
    cost_micros=BigInteger,
)
bans = table("bans", sender=Text, seq=BigInteger, since=TIME, until=TIME)
incidents = table("incidents", seq=BigInteger, kind=Text, subject=Text, since=TIME, until=TIME)
ticks = table(
    "ticks",
    number=Integer,
    opened=JSON,
    opened_at=TIME,
    triaged=Boolean,
    verdicts=Integer,
    completed_at=TIME,
)
committees = table(
    "committees",
    tick=Integer,
    thought=Text,
    promotion=Integer,
    sender=Text,
    seated_at=TIME,
    attention=JSON,
    recalled=ARRAY(Text),
    payments=JSON,
    revealed=JSON,
    voided=JSON,
    verdict=JSON,
    closed_at=TIME,
)
seats = table(
    "seats",
    tick=Integer,
    thought=Text,
    agent=Text,
    place=Integer,
    model=Text,
    score_milli=Integer,
    voted_seq=BigInteger,
    voted_at=TIME,
    commitment=Text,
    blocked=Text,
    blocked_at=TIME,
)
remarks = table(
    "remarks",
    seq=BigInteger,
    tick=Integer,
    thought=Text,
    agent=Text,
    round=Integer,
    move=Text,
    addressee=Text,
    text_id=Text,
    made_at=TIME,
)
spend = table(
    "spend",
    day=Date,
    sub_cap=Text,
    role=Text,
    provider=Text,
    model=Text,
    calls=BigInteger,
    micros=BigInteger,
)
draws = table("draws", sub_cap=Text, micros=BigInteger, at=TIME)
fits = table(
    "fits", agent=Text, model=Text, **dict.fromkeys((f.name for f in fields(Tally)), BigInteger)
)
tasks = table(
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

PROJECTIONS: Final = (
    tasks,
    world,
    agents,
    standings,
    assessors,
    model_states,
    suspensions,
    thoughts,
    bans,
    incidents,
    ticks,
    committees,
    seats,
    remarks,
    spend,
    draws,
    fits,
    pairs,
    daydreams,
    decisions,
)
