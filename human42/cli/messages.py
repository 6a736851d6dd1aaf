"""`human42 messages` and `digest`."""

import asyncio
from contextlib import suppress
from datetime import timedelta
from typing import Final

from contract.errors import Conflict, Unavailable
from contract.figures import moment
from contract.messages import MessageView
from contract.wording import message_wording as wording
from domains.operations import outbox
from domains.operations.digests import read_digest
from human42.cli.layout import Entry
from human42.cli.output import Output
from human42.cli.owner import as_owner
from human42.cli.owners_database import owners_database
from substrate.db.database import Database
from substrate.db.log import appending, now

_SHOWN: Final = 20
_TEST_SECONDS: Final = 60
_POLL_SECONDS: Final = 0.25


async def list_messages(out: Output) -> None:
    async with owners_database(out) as database, database.snapshot() as connection:
        listed = await outbox.list_messages(connection, _SHOWN)
    for each in reversed(listed):
        out.say(Entry(each.kind.capitalize(), f"{moment(each.at)}. {each.title}"))
        out.say(*(Entry("", wording.delivery(sent)) for sent in each.deliveries))
    if not listed:
        out.say("There has been nothing to tell you.")
    out.done({"messages": [each.wire() for each in listed]}, ["messages --test"])


async def try_channels(out: Output) -> None:
    async with as_owner() as owner:
        async with appending(owner.database) as log:
            await outbox.order_test(log)
        with out.console.status("Sending"):
            tried = await _once_tried(owner.database, f"event-{log.seq}")
    if tried is None:
        raise Unavailable(
            "The broker has not taken the test up.", "Is it running?", commands=["doctor"]
        )
    if not tried.deliveries:
        remedy = " ".join(owner.unapplied()) or f"Add [[channels]] to {owner.folders.config}."
        raise Conflict("The running world has no channel.", remedy)
    out.say(*(Entry("Channel", wording.delivery(sent)) for sent in tried.deliveries))
    if failed := [sent.channel for sent in tried.deliveries if sent.state != "delivered"]:
        error = Unavailable(f"It did not reach {', '.join(failed)}.", "It will be tried again.")
        out.fail(error, {"test": tried.wire()})
    out.done(tried.wire(), ["messages"])


async def _once_tried(database: Database, key: str) -> MessageView | None:
    test = None
    with suppress(TimeoutError):
        async with asyncio.timeout(_TEST_SECONDS):
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                async with database.snapshot() as connection:
                    latest = await outbox.list_messages(connection, _SHOWN)
                    failing = await outbox.channel_failures(connection)
                if test := next((each for each in latest if each.id == key), None):
                    # It may be queued behind an earlier message, whose failure is then its own.
                    sent = [
                        d.model_copy(update={"failure": failing.get(d.channel)})
                        for d in test.deliveries
                    ]
                    test = test.model_copy(update={"deliveries": tuple(sent)})
                    if all(each.state != "waiting" or each.failure for each in sent):
                        break
    return test


async def digest(out: Output) -> None:
    async with owners_database(out) as database, database.snapshot() as connection:
        week, status, incidents = await read_digest(connection, now().date() + timedelta(days=1))
    message = wording.digest(week, status, incidents)
    out.say(message.title, "", message.body)
    out.done({"week": week.wire(), "incidents": incidents.wire(), "text": message.body})
