"""Checks that the log, and all that rests on it, is what it claims to be."""

from dataclasses import dataclass, field
from typing import Final

from sqlalchemy import ARRAY, Text, any_, exists, literal, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import Event, ballot_id, chain_hash, commitment, text_digest
from contract.errors import Human42Error
from contract.events import (
    AsideRedacted,
    BallotVoided,
    Payload,
    TextRef,
    ThoughtRedacted,
    VoteCast,
    VoteRevealed,
    text_refs,
)
from contract.shape import Shape
from domains.privacy.tables import erased
from substrate.db.columns import PROJECTIONS
from substrate.db.log import stored_event
from substrate.db.projections import LogPosition, load_projections, project
from substrate.db.tables import EventRow, events, log_head
from substrate.db.texts import read_texts

_BATCH_EVENTS: Final = 2000


class LogDamaged(Human42Error):
    def __init__(self, cause: str) -> None:
        super().__init__(
            cause, "Something other than Human42 changed the database. Restore it from a backup."
        )


class Verified(Shape):
    events: int
    head: str
    texts: int
    votes: int
    rebuilt: bool


@dataclass
class _Walk:
    """How far the check has got along the log."""

    seq: int = 0
    hash: str = ""
    texts: int = 0
    votes: int = 0
    commitments: dict[str, dict[str, str]] = field(default_factory=dict)


async def verify(connection: AsyncConnection, *, rebuild: bool = False) -> Verified:
    """Needs a snapshot and a role that reads every text. Raises LogDamaged at the first fault."""
    walk = _Walk()
    if rebuild:
        load_projections()
        await _shadow_projections(connection)
    batch = select(events).order_by(events.c.seq).limit(_BATCH_EVENTS)
    while rows := (await connection.execute(batch.where(events.c.seq > walk.seq))).all():
        refs: list[tuple[int, TextRef]] = []
        for row in rows:
            event = _check_link(walk, row)
            payload = event.decoded()
            _check_votes(walk, payload)
            refs += [(event.seq, ref) for ref in text_refs(payload)]
            if rebuild:
                await project([(payload, LogPosition(event.seq, event.occurred_at))], connection)
        walk.texts += await _check_texts(connection, refs)
    head = (await connection.execute(select(log_head))).one()
    if (head.seq, head.hash) != (walk.seq, walk.hash):
        raise LogDamaged(f"The log ends at event {walk.seq}, but its head is at {head.seq}.")
    if rebuild:
        await _compare_projections(connection)
    return Verified(
        events=walk.seq, head=walk.hash, texts=walk.texts, votes=walk.votes, rebuilt=rebuild
    )


def _check_link(walk: _Walk, row: EventRow) -> Event:
    if row.seq != walk.seq + 1:
        raise LogDamaged(f"Event {walk.seq + 1} is missing.")
    if row.hash != chain_hash(walk.hash, row.canonical):
        raise LogDamaged(f"Event {row.seq} does not match its hash.")
    event = stored_event(row)
    hashed = (
        event.seq,
        event.type,
        event.occurred_at,
        *map(event.payload.get, ("thought", "agent")),
    )
    if hashed != (row.seq, row.type, row.occurred_at, row.thought, row.agent):
        raise LogDamaged(f"Event {row.seq} is filed under something other than what it says.")
    walk.seq, walk.hash = row.seq, row.hash
    return event


def _check_votes(walk: _Walk, payload: Payload) -> None:
    if not isinstance(payload, VoteCast | VoteRevealed | BallotVoided):
        return
    ballot = ballot_id(payload.tick, payload.thought)
    if isinstance(payload, VoteCast):
        cast = walk.commitments.setdefault(ballot, {})
        if payload.agent in cast:
            raise LogDamaged(f"Event {walk.seq} is a second vote by {payload.agent}.")
        cast[payload.agent] = payload.commitment
        return
    committed = walk.commitments.pop(ballot, {})
    if isinstance(payload, VoteRevealed):
        opened = {
            vote.agent: commitment(
                ballot=ballot,
                agent=vote.agent,
                stance=vote.stance,
                forecast=vote.forecast,
                rationale_digest=vote.rationale.digest,
                salt=vote.salt,
            )
            for vote in payload.votes
        }
        if opened != committed or len(opened) != len(payload.votes):
            raise LogDamaged(
                f"The votes revealed in event {walk.seq} are not those that were cast."
            )
        walk.votes += len(opened)


async def _check_texts(connection: AsyncConnection, refs: list[tuple[int, TextRef]]) -> int:
    """Returns how many are still there. Only a tombstone in the log excuses a missing one."""
    texts = await read_texts(connection, [ref.id for _, ref in refs])
    missing = literal([ref.id for _, ref in refs if ref.id not in texts], ARRAY(Text))
    entombed = exists().where(
        events.c.key == "redaction/" + erased.c.subject,
        events.c.type.in_((ThoughtRedacted.event_type, AsideRedacted.event_type)),
    )
    excused = set(
        await connection.scalars(select(erased.c.id).where(erased.c.id == any_(missing), entombed))
    )
    refs = [(seq, ref) for seq, ref in refs if ref.id not in excused]
    for seq, ref in refs:
        if (stored := texts.get(ref.id)) is None:
            raise LogDamaged(f"A text of event {seq} is missing.")
        if text_digest(stored.salt, stored.text) != ref.digest:
            raise LogDamaged(f"A text of event {seq} does not match its digest.")
    return len(refs)


async def _shadow_projections(connection: AsyncConnection) -> None:
    # Temporary tables come first on the search path, so the usual projections now fill these.
    for table in PROJECTIONS:
        await connection.execute(
            text(f"CREATE TEMP TABLE {table} (LIKE public.{table} INCLUDING ALL) ON COMMIT DROP")
        )
    # A statement that this connection has already prepared would go on naming the real table.
    await connection.execute(text("DISCARD PLANS"))


async def _compare_projections(connection: AsyncConnection) -> None:
    for table in PROJECTIONS:
        live, rebuilt = f"TABLE public.{table}", f"TABLE pg_temp.{table}"
        differences = f"({live} EXCEPT {rebuilt}) UNION ALL ({rebuilt} EXCEPT {live}) LIMIT 1"
        if (await connection.execute(text(differences))).first():
            raise LogDamaged(f"The table '{table}' is not what the log says it should be.")
