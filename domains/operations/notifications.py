"""Turns the log's news into messages, and sees each to every channel that takes its kind."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Final, get_args

from contract.deploys import Deploy
from contract.errors import Human42Error
from contract.figures import counted
from contract.messages import Message, MessageKind
from contract.wording import deploy_wording
from contract.wording.message_wording import REPORTED, digest, message_about, topic_answered_by
from domains.operations import outbox, quiet_hours
from domains.operations.digests import read_birth, read_digest
from substrate.db.database import Database
from substrate.db.log import EventFilter, appending, now, read_events
from substrate.integrations.channels import SEND_SECONDS, send
from substrate.releases.deploys import Deploys
from substrate.settings.owning import Channel, Messages, Weekday
from substrate.settings.schema import Settings

ATTEMPTS: Final = 30
_LONGEST_RETRY_SECONDS: Final = 3600
# After this, another broker may take over a delivery from one that died while sending it.
_LEASE: Final = timedelta(seconds=2 * SEND_SECONDS)
_EVENTS_AT_ONCE: Final = 200

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Letter:
    """A message as a channel is handed it."""

    # The same on each attempt.
    key: str
    kind: MessageKind
    title: str
    body: str
    url: str
    is_retry: bool


class Notifier:
    """Any number may run at once. A crash in mid-send repeats a message, and never loses one."""

    def __init__(self, database: Database, settings: Settings, home: Path) -> None:
        self._database = database
        self._rules = settings.messages
        self._kinds = {each.name: each.kinds for each in settings.channels}
        self._kinds |= {each.channel: each.kinds for each in settings.chat.accounts}
        self._quiet_hours = settings.quiet_hours
        self._site = settings.observatory.url
        self._home = home
        self._digested: datetime | None = None

    async def report(self) -> None:
        due = last_digest_time(self._rules, now())
        quiet = timedelta(seconds=self._rules.quiet_seconds)
        deployed = self._ended_deploy()
        async with self._database.transaction() as connection:
            cursor = await outbox.lock_outbox(connection)
            news = await read_events(
                connection, EventFilter(REPORTED), after=cursor, limit=_EVENTS_AT_ONCE
            )
            for event in news:
                if topic := topic_answered_by(payload := event.decoded()):
                    await outbox.close_topic(connection, topic)
                if message := message_about(payload, event.occurred_at):
                    key = f"event-{event.seq}"
                    await outbox.post(connection, key, message, self._route(message), quiet)
            if news:
                await outbox.mark_reported(connection, news[-1].seq)
            if deployed and not await outbox.was_posted(connection, f"deploy-{deployed.name}"):
                message = deploy_wording.message(deployed)
                key = f"deploy-{deployed.name}"
                await outbox.post(connection, key, message, self._route(message), quiet)
            key = f"digest-{due:%Y-%m-%d}"
            if (
                self._digested != due
                and await read_birth(connection) < due
                and not await outbox.was_posted(connection, key)
            ):
                message = digest(*await read_digest(connection, due.date()))
                await outbox.post(connection, key, message, self._route(message), quiet)
            if self._digested is None:
                await outbox.drop_other_channels(connection, list(self._kinds))
        self._digested = due

    async def deliver(self, channel: Channel) -> None:
        async def by_apprise(letter: Letter) -> None:
            body = f"{letter.body}\n{letter.url}"
            await send(channel, self._home, letter.kind, letter.title, body)

        await self.deliver_by(channel.name, by_apprise)

    async def deliver_by(self, channel: str, carry: Callable[[Letter], Awaitable[None]]) -> None:
        while True:
            is_quiet = self._quiet_hours is not None and self._quiet_hours.cover(now())
            async with self._database.transaction() as connection:
                if is_quiet:
                    await quiet_hours.hold(connection, channel)
                else:
                    await quiet_hours.release(connection, channel, self._site)
                delivery = await outbox.claim(connection, channel, _LEASE, urgent_only=is_quiet)
            if delivery is None:
                return
            repeats = f"\n(It stands for {counted(delivery.repeats + 1, 'message')}.)"
            body = f"{delivery.body}{repeats if delivery.repeats else ''}"
            url = f"{self._site}{delivery.path}"
            try:
                is_retry = delivery.attempts > 1
                await carry(Letter(delivery.id, delivery.kind, delivery.title, body, url, is_retry))
            except Human42Error as error:
                return await self._failed(delivery, error)
            async with appending(self._database) as log:
                await outbox.settle(log, delivery, None)

    async def _failed(self, delivery: outbox.PendingDelivery, error: Human42Error) -> None:
        if delivery.attempts == 1:
            facts = {"channel": delivery.channel}
            _log.warning("a message was not delivered", exc_info=error, extra={"facts": facts})
        if delivery.attempts >= ATTEMPTS:
            async with appending(self._database) as log:
                return await outbox.settle(log, delivery, str(error))
        seconds = self._rules.retry_seconds * 2 ** (delivery.attempts - 1)
        wait = timedelta(seconds=min(seconds, _LONGEST_RETRY_SECONDS))
        async with self._database.transaction() as connection:
            await outbox.put_off(connection, delivery, str(error), wait)

    def _ended_deploy(self) -> Deploy | None:
        """It is not in the log, which a rollback takes back. Other news must not wait for it."""
        with suppress(Human42Error, OSError):
            ended = [each for each in Deploys(self._home).history().deploys if each.has_ended]
            return ended[-1] if ended else None
        return None

    def _route(self, message: Message) -> list[str]:
        return [
            name
            for name, kinds in self._kinds.items()
            if message.to_every_channel or message.kind in kinds
        ]


def last_digest_time(rules: Messages, at: datetime) -> datetime:
    """So one that fell due while the world was stopped is sent when it starts."""
    days_back = (at.weekday() - get_args(Weekday).index(rules.digest_day)) % 7
    due = at.replace(hour=rules.digest_hour, minute=0, second=0, microsecond=0)
    due -= timedelta(days=days_back)
    return due if due <= at else due - timedelta(days=7)
