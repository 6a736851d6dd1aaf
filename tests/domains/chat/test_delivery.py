"""Messages run once and answers arrive, through outages, faults and quiet hours."""

import asyncio
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from contract import events
from domains.chat import receipts, routes
from domains.chat.connections import recent_refusals
from domains.chat.gateway import Gateway, forget_old_chat
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import appending
from tests.support.brokers import until
from tests.support.snapshots import restored, snapshot_writer, tables_that_say


async def test_a_stale_command_is_not_run_and_an_old_thought_is(make_chat, platform, store):
    for text in ("/kill", "/pause", "/think Plant a park", "Is it late?"):
        platform.say(text, seconds_ago=3600)
    platform.say("/think From another age", seconds_ago=31 * 86_400)
    async with (await make_chat()).running() as chat:
        await chat.post("came too late", number=2)
        await chat.settled()
    done = await store.events("mind.killed", "mind.paused", "thought.injected", "decision.asked")
    assert [each.type for each in done] == ["thought.injected", "decision.asked"]


async def test_a_message_is_not_acknowledged_until_it_is_stored_and_a_repeat_is_not_run(
    make_chat, platform, store
):
    chat = await make_chat()
    message = platform.message(platform.owner, platform.owner, text="/think Once")
    await store.sql("REVOKE INSERT ON chat_inbox FROM human42_broker")
    platform.deliver(message=message)
    async with chat.running(until="failed"):
        assert len(platform.updates) == 1
    await store.sql("GRANT INSERT ON chat_inbox TO human42_broker")
    async with chat.running():
        await until(lambda: not platform.updates)
        platform.deliver(message=message)
        await chat.settled()
    assert len(await store.events("thought.injected", "thought.joined")) == 1


async def test_a_fault_undoes_the_messages_work_and_holds_up_no_other(
    chat, platform, store, monkeypatch
):
    think = routes.ROUTES["think"]

    async def half_done(request):
        await think.handle(request)
        raise KeyError

    monkeypatch.setitem(routes.ROUTES, "think", replace(think, handle=half_done))
    platform.say("/think Plant a park")
    await chat.post("a fault of its own")
    await chat.settled()
    assert not await store.events("thought.injected")


async def test_the_owner_goes_ahead_of_a_crowd(make_chat, platform, store):
    for number in range(5):
        platform.say(f"/think Idea {number}", author=f"{3000 + number}", room=platform.shared)
    platform.say("/kill")
    async with (await make_chat()).running() as chat:
        await chat.post("The mind has it", number=5)
    assert (await store.events("thought.injected", "mind.killed"))[0].type == "mind.killed"


async def test_an_answer_outlasts_an_outage_and_a_shut_room_holds_up_no_other(
    make_chat, platform, store
):
    async with (await make_chat(account={"rooms": platform.unlisted})).running() as chat:
        platform.say("/think Unheard", author=platform.member, room=platform.unlisted)
        await chat.rows("SELECT 1 FROM chat_outbox WHERE state = 'abandoned'")
        platform.say("Is it down?")
        await chat.post("A committee will decide")
        platform.is_down = True
        await chat.decide()
        await asyncio.sleep(0.2)
        platform.is_down = False
        await chat.post("Is it down?")
    async with store.owner.autocommit() as connection:
        (refusal,) = await recent_refusals(connection, "telegram")
    assert "Add the bot to the group" in refusal


async def test_an_answer_that_the_database_missed_is_recorded_and_not_posted_again(
    chat, platform, monkeypatch
):
    note_posted = receipts.note_posted

    async def fails_once(*_, **__):
        monkeypatch.setattr(receipts, "note_posted", note_posted)
        raise DatabaseUnavailable

    monkeypatch.setattr(receipts, "note_posted", fails_once)
    platform.say("Is it down?")
    await chat.rows("SELECT 1 FROM chat_outbox WHERE state = 'sent'")
    (post,) = platform.posts
    await chat.rows("SELECT 1 FROM chat_receipts WHERE message = :id", id=f"42:{post.id}")


async def test_a_second_broker_stands_by(make_chat, store):
    chat = await make_chat()
    async with chat.running():
        second = Gateway(store.broker, chat.settings.chat.telegram, chat.settings, store.folders)
        # It would not return while it was connected.
        await asyncio.wait_for(second.serve_chat(), 20)
        await chat.settled()


async def test_quiet_hours_hold_all_but_alerts_and_fresh_answers_and_end_in_one_summary(
    make_chat, platform, store, clock, offer
):
    clock.at = datetime.now(UTC)
    hours = {"start": (clock.at.hour + 2) % 24, "end": (clock.at.hour + 5) % 24}
    chat = await make_chat(quiet_hours=hours)
    await store.sql("UPDATE world SET created_at = created_at + interval '1 day'")
    async with chat.running():
        platform.say("Should I resign?")
        await chat.post("A committee will decide")
        clock.advance(hours=3)
        await chat.decide()
        await offer("a" * 40)
        async with appending(store.admin) as log:
            await log.append(events.ModelLost(model="scripted/script-1", reason="unreachable"))
        await chat.report()
        await chat.post("A model is set aside")
        await chat.rows("SELECT 1 FROM deliveries WHERE state = 'held' HAVING count(*) = 2")
        platform.say("!id", seconds_ago=time.time() - clock.at.timestamp())
        await chat.post("Your id is")
        assert len(platform.posts) == 3

        clock.advance(hours=3)
        summary = await chat.post("2 messages from your quiet hours")
        assert "A patch waits for your approval" in summary.text
        assert (await chat.post("Commit aaaa")).has_buttons
        assert len(platform.posts) == 5
        platform.say(summary.text.partition("send: ")[2].splitlines()[0])
        await chat.post("Should I resign?")


async def test_what_is_read_hours_late_wakes_the_owner_only_for_a_stop_that_was_not_run(
    make_chat, platform, store, clock
):
    clock.at = datetime.now(UTC)
    hours = {"start": (clock.at.hour - 1) % 24, "end": (clock.at.hour + 4) % 24}
    for text in ("/think Plant a park", "Should I resign?"):
        platform.say(text, seconds_ago=3 * 3600)
    async with (await make_chat(quiet_hours=hours)).running() as chat:
        await chat.rows("SELECT 1 FROM deliveries WHERE state = 'held' HAVING count(*) = 2")
        await chat.decide()
        await chat.rows("SELECT 1 FROM deliveries WHERE state = 'held' HAVING count(*) = 3")
        assert platform.posts == []
        platform.say("/kill", seconds_ago=3 * 3600)
        await chat.post("came too late")
        clock.advance(hours=5)
        summary = await chat.post("3 messages from your quiet hours")
    assert "The mind has it" in summary.text
    assert "A decision of yours has ended" in summary.text


async def test_old_records_go_and_a_restore_runs_nothing_that_was_waiting(
    make_chat, platform, store, clock
):
    clock.at = datetime.now(UTC)
    async with (await make_chat()).running() as chat:
        await chat.settled()
    await store.sql("UPDATE chat_inbox SET handled_at = NULL, words = 'Zebedee'")
    await snapshot_writer(store).ship()
    _, url, _ = await restored(store)
    assert await tables_that_say(url, "Zebedee") == set()
    async with Database(url) as copy, copy.autocommit() as connection:
        assert (await connection.exec_driver_sql("SELECT * FROM chat_outbox")).all()

    kept = "SELECT key FROM chat_inbox UNION ALL SELECT key FROM chat_outbox"
    for days, rows in ((29, 2), (2, 0)):
        clock.at += timedelta(days=days)
        await forget_old_chat(store.broker)
        assert len(await store.sql(kept)) == rows
