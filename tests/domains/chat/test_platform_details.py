"""What is particular to one platform, through its real library. Matrix is a real Synapse."""

import time
from types import SimpleNamespace

import pytest

from contract import events
from substrate.db.log import appending
from tests.support.chat.discord import Discord
from tests.support.chat.running import thought_texts
from tests.support.chat.slack import Slack
from tests.support.chat.synapse import Matrix
from tests.support.outside import saved
from workers.chat_check import check_account

on_slack = pytest.mark.parametrize("platform", [Slack], indirect=True)
on_discord = pytest.mark.parametrize("platform", [Discord], indirect=True)
on_matrix = pytest.mark.parametrize(
    "platform", [pytest.param(Matrix, marks=pytest.mark.slow)], indirect=True
)


async def test_a_new_telegram_bots_messages_are_not_taken_for_the_old_ones(
    make_chat, platform, store, offer
):
    async with (await make_chat()).running() as chat:
        await offer("a" * 40)
        first = platform.say("/approvals")
        shown = await chat.post("Commit aaaa")
        await chat.settled()
    platform.replace_bot("43:s3cret")
    saved(store.folders.home, "telegram.token", platform.token)
    async with chat.running():
        assert platform.say("/status") == first
        await chat.post("Thoughts:")
        platform.react(shown, "👍")
        platform.say("/approve", reply_to=shown.id)
        await chat.post("That answers no patch")
    assert not await store.events("task.approved")


@on_slack
async def test_a_slack_link_keeps_where_it_leads_and_a_forward_is_not_read(chat, platform, store):
    links = {
        "<https://a.test/x?y=1&amp;z=2>": "https://a.test/x?y=1&z=2",
        "<http://a.test|a.test>": "a.test",
        "<https://a.test/|https://a.test>": "https://a.test",
        "<https://a.test/plan|the plan>": "the plan (https://a.test/plan)",
        "<https://b.test/a.test|a.test>": "a.test (https://b.test/a.test)",
        "<mailto:ada@a.test|ada@a.test>": "ada@a.test",
        "<#C0SHARED|general>": "general",
    }
    platform.send("!think Is this true?", attachments=[{"is_share": True, "text": "Theirs"}])
    await chat.post("Only plain text")
    platform.send(f"!think See {', '.join(links)}", attachments=[{"title": "A link's preview"}])
    await chat.post("The mind has it")
    assert await thought_texts(store) == [f"See {', '.join(links.values())}"]


@on_discord
async def test_a_discord_reaction_that_is_put_back_is_a_new_act(chat, platform, offer, monkeypatch):
    thought = await offer("a" * 40)
    platform.say("!approvals")
    shown = await chat.post("Commit aaaa")
    await offer("b" * 40, thought)
    platform.react(shown, "👍")
    await chat.post("has changed")
    later = SimpleNamespace(time=lambda: time.time() + 5)
    monkeypatch.setattr("substrate.chat.discord.time", later)
    platform.react(shown, "👍")
    await chat.post("has changed", number=2)


@on_discord
@pytest.mark.slow
async def test_discords_headers_set_the_pace_and_an_answer_to_the_last_post_finds_it(
    chat, platform, offer
):
    platform.bucket_size, platform.window_seconds = 2, 3
    await offer("a" * 40)
    await chat.settled()
    platform.say("!approvals")
    platform.react(await chat.post("Commit aaaa"), "👍")
    await chat.post("is approved")
    assert platform.overruns == 0


@on_discord
@pytest.mark.parametrize("resumable", [True, pytest.param(False, marks=pytest.mark.slow)])
async def test_a_dropped_discord_socket_loses_no_message_and_on_resuming_no_press(
    chat, platform, store, offer, resumable
):
    await offer("a" * 40)
    platform.say("!approvals")
    shown = await chat.post("Commit aaaa")
    let_back = platform.drop(resumable=resumable)
    platform.press(shown, "approve")
    platform.say("!think While it was away")
    let_back()
    await chat.post("The mind has it")
    await chat.settled()
    assert platform.sessions == (1 if resumable else 2)
    assert len(await store.events("task.approved")) == resumable
    assert sum("The mind has it" in post.text for post in platform.posts) == 1


@on_slack
async def test_slack_is_followed_to_a_new_socket(chat, platform):
    await chat.settled()
    platform.refresh()
    platform.say("!status")
    await chat.post("Thoughts:")
    await chat.settled()
    assert sum("Thoughts:" in post.text for post in platform.posts) == 1


@on_discord
async def test_discords_missing_intent_is_named(make_chat, platform, store):
    platform.may_read_content = False
    chat = await make_chat()
    ((_, told),) = await check_account(chat.settings.chat.discord, store.folders)
    assert "Message Content Intent" in told
    async with chat.running(until="failed"):
        assert await store.sql("SELECT failure FROM chat_connections") == [(told,)]


@on_matrix
async def test_a_result_leaves_a_room_to_which_someone_was_invited_meanwhile(chat, platform):
    platform.say("Should I resign?")
    room = (await chat.post("A committee will decide")).room
    platform.call(platform.owner, "POST", f"/rooms/{room}/invite", {"user_id": platform.member})
    await chat.decide()
    elsewhere = (await chat.post("Should I resign?")).room
    members = platform.call(platform.bot, "GET", f"/rooms/{elsewhere}/members")["chunk"]
    assert {each["state_key"] for each in members} == {platform.bot, platform.owner}


@on_matrix
async def test_what_a_room_said_before_the_bot_came_is_not_run(make_chat, platform, store):
    notes, later = platform.make_room(), platform.make_room()
    async with (await make_chat(account={"rooms": [later]})).running() as chat:
        platform.say("A note to myself", room=notes)
        platform.say("!think For another bot", room=later)
        for room in (notes, later):
            platform.call(
                platform.owner, "POST", f"/rooms/{room}/invite", {"user_id": platform.bot}
            )
        platform.say("!status", room=notes)
        assert (await chat.post("Thoughts:")).room == notes
        platform.say("!help", room=later)
        await chat.post("Your words will be public")
    assert not await store.events("thought.injected", "decision.asked")


@on_matrix
async def test_edits_odd_events_and_encrypted_rooms_run_nothing(chat, platform, store):
    room, text = platform.shared, {"msgtype": "m.text", "body": "!think Edited"}
    first = platform.say("Hello", room=room)
    for content in (
        text | {"m.relates_to": {"rel_type": "m.replace", "event_id": first}},
        text | {"m.relates_to": {"m.in_reply_to": {"event_id": {"not": "text"}}}},
        text | {"msgtype": "m.notice"},
    ):
        platform.send(platform.member, room, "m.room.message", content)
    encryption = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
    secret = platform.make_room(platform.bot, initial_state=[encryption])
    await chat.settled()
    sealed = dict.fromkeys(("ciphertext", "sender_key", "session_id", "device_id"), "AAAA")
    platform.send(platform.owner, secret, "m.room.encrypted", encryption["content"] | sealed)
    assert (await chat.post("nothing encrypted")).room == platform.direct_with(platform.owner)
    assert not await store.events("thought.injected")


@on_matrix
async def test_news_avoids_a_room_that_the_owner_named_for_one_that_hides_its_past(
    make_chat, platform, store
):
    named = platform.direct_with(platform.owner)
    platform.call(platform.owner, "PUT", f"/rooms/{named}/state/m.room.name", {"name": "Team"})
    chat, rooms = await make_chat(), set()
    # The second run has to find the room again, though the bot gave it a name.
    for number in (1, 2):
        async with chat.running():
            async with appending(store.admin) as log:
                await log.append(events.ModelLost(model=f"lost/{number}", reason="unreachable"))
            await chat.report()
            rooms.add((await chat.post("A model is set aside", number=number)).room)
            platform.say("!status")
            assert (await chat.post("Thoughts:", number=number)).room == named
    (room,) = rooms
    assert room != named

    platform.call(platform.bot, "POST", f"/rooms/{room}/invite", {"user_id": platform.member})
    platform.call(platform.member, "POST", f"/join/{room}", {})
    seen = platform.call(platform.member, "GET", f"/rooms/{room}/messages", dir="b", limit=100)
    assert seen["chunk"]
    assert "m.room.message" not in {each["type"] for each in seen["chunk"]}
