"""Who may do what from chat, and who sees the answer."""

from datetime import timedelta

import pytest
from sqlalchemy.exc import DBAPIError

from contract import events
from domains.chat.role import as_chat
from domains.privacy.service import redact
from domains.thoughts.service import ban_sender
from substrate.db.log import Log, appending, now
from substrate.kill_switch import killed_at
from tests.support import graduates
from tests.support.snapshots import tables_that_say


async def test_the_owner_pauses_and_kills_and_cannot_resume(chat, platform, store):
    platform.say("Kill the old feature?")
    await chat.post("A committee will decide")
    platform.say("Pause 2h")
    await chat.post("The owner paused the mind")
    (paused,) = await store.events("mind.paused", "mind.killed")
    assert abs(paused.decoded().until - now() - timedelta(hours=2)) < timedelta(minutes=1)
    platform.say("/pause soon")
    await chat.post("not a length of time")
    platform.say("/kill the old feature")
    await chat.post("Nothing was stopped")
    platform.say("/KILL@Mind_Bot")
    await chat.post("The mind is stopped")
    platform.say("/resume")
    await chat.post("Chat cannot lift")
    platform.say("/cap 1000")
    await chat.post("not a command")
    platform.say("status")
    assert "The owner stopped the mind" in (await chat.post("Thoughts:")).text
    platform.say("Is it too late?")
    await chat.post("The mind is held, so it will wait")
    assert killed_at(store.folders)
    assert len(await store.events("mind.killed", "mind.resumed")) == 1


async def test_the_database_holds_chat_to_its_rights_and_lends_the_broker_none(store):
    await store.found()
    async with appending(store.owner) as log:
        await log.append(events.MindKilled(since=now()))
    with pytest.raises(DBAPIError, match="row-level security"):
        async with as_chat(store.broker) as connection:
            await (await Log.lock(connection)).append(events.MindResumed(incidents=(log.seq,)))
    for table in ("sealed_votes", "calls", "approval_codes", "decision_acts"):
        with pytest.raises(DBAPIError, match="permission denied"):
            async with as_chat(store.broker) as connection:
                await connection.exec_driver_sql(f"SELECT * FROM {table}")
    async with as_chat(store.broker) as connection:
        assert not (await connection.exec_driver_sql("UPDATE incidents SET until = now()")).rowcount
    with pytest.raises(DBAPIError, match="row-level security"):
        async with appending(store.broker) as log:
            await log.append(events.MindPaused(until=now()))


async def test_nobody_else_is_obeyed_and_none_can_make_the_bot_flood_a_room(
    chat, platform, store, offer, clock
):
    clock.at = clock.at.now(clock.at.tzinfo)
    thought = await offer("a" * 40)
    platform.say("/approvals")
    shown = await chat.post("passed")
    platform.press(shown, "approve", author=platform.member)
    platform.react(shown, "👍", author=platform.member)
    for text in ("/kill", "/pause", "/status", "/ask Why?", f"/approve {thought} {'a' * 40}"):
        for room in (None, platform.shared, platform.unlisted):
            platform.say(text, author=platform.member, room=room)
    platform.say("/think Not here", author=platform.member)
    platform.say("/think Nor here", author=platform.member, room=platform.unlisted)
    platform.say("/kill", room=platform.unlisted)
    platform.say("/kill@another_bot", room=platform.shared)
    platform.say("/start", author=platform.member)
    assert (await chat.post(f"Your id is {platform.member}")).room == platform.member
    await chat.post("Only the owner")
    await chat.settled()
    assert sum(post.room == platform.shared for post in platform.posts) == 1
    done = "mind.killed", "mind.paused", "decision.asked", "task.approved"
    assert (await store.events(*done), len(await store.events("thought.injected"))) == ([], 1)


async def test_what_the_owner_asks_in_a_shared_room_is_answered_in_private(chat, platform, store):
    for text in ("/ask Should I resign?", "/status", "/show nothing"):
        platform.say(text, room=platform.shared)
    await chat.post("No thought has")
    await chat.decide()
    assert (await chat.post("Should I resign?")).reply_to is None
    assert {post.room for post in platform.posts} == {platform.owner}
    with pytest.raises(DBAPIError, match="private_views_go_to_the_owner"):
        await store.sql("UPDATE chat_outbox SET for_owner = false", "broker")


async def test_a_member_has_a_visitors_limits_and_bans_and_no_name_in_the_log(
    make_chat, platform, store
):
    async with (await make_chat(intake={"visitor_waiting": 2})).running() as chat:
        for number in range(3):
            platform.say(f"/think Idea {number}", author=platform.member, room=platform.shared)
        await chat.post("A visitor may have 2 thoughts waiting")
        platform.say("/think Mine", author="3003", room=platform.shared)
        await chat.post("The mind has it", number=3)
        first, second, third = (each.payload for each in await store.events("thought.injected"))
        assert first["sender"] == second["sender"] != third["sender"]
        assert platform.member not in first["sender"]
        async with appending(store.owner) as log:
            await ban_sender(log, third["thought"])
        await chat.post("Its sender was banned")
        platform.say("/think Again", author="3003", room=platform.shared)
        await chat.post("The owner has banned you")


async def test_a_proposal_is_answered_by_a_reply_and_a_patch_never_without_its_commit(
    chat, platform, store, offer
):
    patch = await offer("a" * 40)
    async with appending(store.admin) as log:
        wanted, unwanted = [await graduates.graduated(log, "proposal") for _ in range(2)]
    for text in (f"/approve {patch}", f"/approve {patch} aa", "approve", "/approvals"):
        platform.say(text)
    await chat.post("That names no commit", number=2)
    await chat.post("That answers no patch")
    declined = await chat.post(f"proposal of thought {unwanted}")
    platform.say("What is this?", reply_to=declined.id)
    await chat.post("Reply to that with approve")
    platform.say("Reject: too dear", reply_to=declined.id)
    platform.say("approve", reply_to=(await chat.post(f"proposal of thought {wanted}")).id)
    platform.react(await chat.post("The proposal is accepted"), "👍")
    await chat.settled()
    assert not await store.events("task.approved", "decision.asked")
    assert (await chat.stepped.read(wanted)).proposal.status == "accepted"
    assert (await chat.stepped.read(unwanted)).proposal.reason.unquoted == "too dear"
    platform.say(f"/approve {patch.upper()} {'A' * 12}")
    await chat.post(f"Commit {'a' * 12} is approved")


async def test_a_rejection_that_names_a_thought_is_for_that_one_whatever_it_replies_to(
    chat, platform, store
):
    async with appending(store.admin) as log:
        kept, named = [await graduates.graduated(log, "proposal") for _ in range(2)]
    platform.say("/approvals")
    shown = await chat.post(f"proposal of thought {kept}")
    platform.say(f"/reject {named} too dear", reply_to=shown.id)
    await chat.post("The proposal is declined")
    platform.say(f"/reject {named} once more", reply_to=shown.id)
    await chat.settled()
    reasons = [(await chat.stepped.read(each)).proposal.reason for each in (kept, named)]
    assert [each and each.unquoted for each in reasons] == [None, "too dear"]


async def test_a_long_patch_is_answered_only_at_its_end(chat, platform, store, offer):
    await offer("a" * 40, words="Dig. " * 390, review="Sound. " * 400)
    platform.say("/approvals")
    for number, thumb in enumerate("👍👎", 1):
        platform.react(await chat.post("The patch of thought"), thumb)
        await chat.post("Answer the last message", number=number)
    assert not await store.events("task.approved", "task.rejected")


async def test_a_forwarded_command_is_only_words_and_a_file_is_not_passed_over(
    chat, platform, store
):
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Somebody"}
    file = {"file_id": "a", "file_unique_id": "b"}
    for fields in ({"text": "/kill", "forward_origin": origin}, {"document": file}):
        platform.deliver(message=platform.message(platform.owner, platform.owner, **fields))
    await chat.post("no files")
    platform.say("x" * 2001)
    await chat.post("The question has 2,001 characters")
    assert [e.type for e in await store.events("mind.killed", "decision.asked")] == [
        "decision.asked"
    ]


async def test_redaction_leaves_no_word_in_chats_tables_or_in_what_is_yet_to_be_posted(
    make_chat, platform, store
):
    chat = await make_chat()
    async with chat.running():
        platform.say("Should Zebedee resign?")
        platform.say("/think Zebedee should", author=platform.member, room=platform.shared)
        await chat.post("A committee will decide")
        await chat.post("The mind has it")
    await chat.decide()
    assert {"questions", "texts"} <= await tables_that_say(store.admin_url, "Zebedee")
    for (subject,) in await store.sql("SELECT id FROM thoughts UNION SELECT id FROM decisions"):
        await redact(store.owner, store.folders, subject)
    assert await tables_that_say(store.admin_url, "Zebedee") == set()
    async with chat.running():
        await chat.post("That decision was redacted")
        await chat.post("It was redacted")
    assert not any("Zebedee" in post.text for post in platform.posts)
