"""The owner's messages, and how far each has got on each channel."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Final

from sqlalchemy import Update, exists, func, select
from sqlalchemy.dialects.postgresql import distinct_on, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.events import ChannelsTested, MessageAbandoned, MessageDelivered
from contract.messages import DeliveryView, Message, MessageKind, MessageView
from domains.operations.tables import deliveries, messages, reported
from substrate.db.log import Log, now

# Enough for a trouble and its end, twice.
_AT_ONCE_PER_TOPIC: Final = 4
_SETTLING: Final = timedelta(minutes=10)
_DONE: Final = ("delivered", "summarised")
_REMOVED: Final = "The channel was removed."


@dataclass(frozen=True)
class PendingDelivery:
    id: str
    channel: str
    attempts: int
    kind: MessageKind
    title: str
    body: str
    path: str
    repeats: int


async def lock_outbox(connection: AsyncConnection) -> int:
    """Only the holder may post. Returns the last event that has been read for news."""
    await connection.execute(select(func.pg_advisory_xact_lock(func.hashtext("outbox"))))
    return await connection.scalar(select(reported.c.seq)) or 0


async def mark_reported(connection: AsyncConnection, seq: int) -> None:
    row = insert(reported).values(seq=seq)
    await connection.execute(
        row.on_conflict_do_update(index_elements=["only_row"], set_={"seq": seq})
    )


async def was_posted(connection: AsyncConnection, key: str) -> bool:
    return bool(await connection.scalar(select(exists().where(messages.c.id == key))))


async def post(
    connection: AsyncConnection,
    key: str,
    message: Message,
    channels: Sequence[str],
    quiet: timedelta,
) -> None:
    """Bad news is never held back. Good news that keeps changing is, to see if it lasts."""
    at = now()
    words = message.model_dump(by_alias=False, exclude={"to_every_channel", "mends"})
    words["urgent"] = message.kind == "alert" or message.to_every_channel
    lately = select(messages).where(messages.c.topic == message.topic, messages.c.at > at - quiet)
    latest_first = lately.order_by(messages.c.number.desc()).limit(_AT_ONCE_PER_TOPIC + 1)
    recent = list(await connection.execute(latest_first)) if message.topic else []
    if recent and recent[0].at > at and recent[0].title != message.title:
        unsent = recent.pop(0).id
        await connection.execute(deliveries.delete().filter_by(message=unsent))
        await connection.execute(messages.delete().filter_by(id=unsent))
    if recent and recent[0].title == message.title:
        folded = messages.update().where(messages.c.id == recent[0].id)
        await connection.execute(folded.values(repeats=messages.c.repeats + 1))
        return
    if message.mends and len(recent) >= _AT_ONCE_PER_TOPIC:
        at += min(_SETTLING, quiet)
    number = select(func.coalesce(func.max(messages.c.number), 0) + 1).scalar_subquery()
    await connection.execute(messages.insert().values(id=key, number=number, at=at, **words))
    for channel in channels:
        await connection.execute(deliveries.insert().values(message=key, channel=channel, at=at))


async def close_topic(connection: AsyncConnection, topic: str) -> None:
    """Its next news is sent at once, whatever went before."""
    await connection.execute(messages.update().filter_by(topic=topic).values(topic=None))


async def claim(
    connection: AsyncConnection, channel: str, lease: timedelta, *, urgent_only: bool = False
) -> PendingDelivery | None:
    """The oldest that is due. None overtakes one that is being tried, so the last word is true."""
    waiting = (
        select(deliveries.c.attempts, deliveries.c.at.label("due_at"), messages)
        .join(messages, messages.c.id == deliveries.c.message)
        .where(deliveries.c.channel == channel, deliveries.c.state == "waiting")
        .where(messages.c.at <= now())
        .order_by(messages.c.number)
        .limit(1)
    )
    if urgent_only:
        waiting = waiting.where(messages.c.urgent)
    row = (await connection.execute(waiting.with_for_update(of=deliveries))).first()
    if row is None or row.due_at > now():
        return None
    delivery = PendingDelivery(
        row.id, channel, row.attempts + 1, row.kind, row.title, row.body, row.path, row.repeats
    )
    await connection.execute(
        _delivery(delivery).values(attempts=delivery.attempts, at=now() + lease)
    )
    return delivery


async def put_off(
    connection: AsyncConnection, delivery: PendingDelivery, failure: str, wait: timedelta
) -> None:
    await connection.execute(_delivery(delivery).values(failure=failure, at=now() + wait))


async def settle(log: Log, delivery: PendingDelivery, failure: str | None) -> None:
    state, event = ("abandoned", MessageAbandoned) if failure else ("delivered", MessageDelivered)
    ended = _delivery(delivery).values(state=state, failure=failure, at=now())
    if (await log.connection.execute(ended)).rowcount:
        await log.append(
            event(
                message=delivery.id,
                kind=delivery.kind,
                channel=delivery.channel,
                attempts=delivery.attempts,
            )
        )


async def order_test(log: Log) -> None:
    """Whatever waits to be tried again is tried now, since the test must queue behind it."""
    await log.append(ChannelsTested())
    await log.connection.execute(
        deliveries.update()
        .where(deliveries.c.state == "waiting", deliveries.c.failure.is_not(None))
        .values(at=now(), failure=None)
    )


async def drop_other_channels(connection: AsyncConnection, kept: Sequence[str]) -> None:
    await connection.execute(
        deliveries.update()
        .where(deliveries.c.state.not_in(_DONE), deliveries.c.channel.not_in(kept))
        .where(deliveries.c.failure.is_distinct_from(_REMOVED))
        .values(state="abandoned", failure=_REMOVED, at=now())
    )


async def list_messages(connection: AsyncConnection, limit: int) -> list[MessageView]:
    newest = select(messages).order_by(messages.c.number.desc()).limit(limit)
    rows = (await connection.execute(newest)).all()
    theirs = select(deliveries).where(deliveries.c.message.in_([row.id for row in rows]))
    sent = (await connection.execute(theirs.order_by(deliveries.c.channel))).all()
    return [
        MessageView(
            id=row.id,
            kind=row.kind,
            title=row.title,
            body=row.body,
            path=row.path,
            at=row.at,
            repeats=row.repeats,
            deliveries=tuple(
                DeliveryView(
                    channel=d.channel,
                    state=d.state,
                    attempts=d.attempts,
                    at=d.at,
                    failure=d.failure,
                )
                for d in sent
                if d.message == row.id
            ),
        )
        for row in rows
    ]


async def channel_failures(connection: AsyncConnection) -> dict[str, str]:
    """By channel, why its latest attempt failed, if it did."""
    latest = (
        select(deliveries.c.channel, deliveries.c.failure)
        .join(messages, messages.c.id == deliveries.c.message)
        .where(deliveries.c.attempts > 0, deliveries.c.state != "summarised")
        .ext(distinct_on(deliveries.c.channel))
        .order_by(deliveries.c.channel, messages.c.number.desc())
    )
    found = await connection.execute(latest)
    return {channel: failure for channel, failure in found if failure not in (None, _REMOVED)}


def _delivery(delivery: PendingDelivery) -> Update:
    return deliveries.update().filter_by(
        message=delivery.id, channel=delivery.channel, state="waiting"
    )
