"""What must hold on every platform, through its real library. Matrix is a real Synapse."""

import logging

import pytest

from tests.support.chat.discord import Discord
from tests.support.chat.slack import Slack
from tests.support.chat.synapse import Matrix
from tests.support.chat.telegram import Telegram
from tests.support.outside import saved
from workers.chat_check import check_account

STAND_INS = (Telegram, Slack, Discord)
HOSTILE = (
    "``` </code></pre> @everyone <!channel> <@U1> [x](https://evil.test/a) *b* /kill 😀 & HOSTILE"
)
FIRST, SECOND = "a" * 40, "b" * 40

on_stand_ins = pytest.mark.parametrize("platform", STAND_INS, indirect=True)
on_matrix = pytest.mark.parametrize(
    "platform", [pytest.param(Matrix, marks=pytest.mark.slow)], indirect=True
)


@pytest.fixture(params=[*STAND_INS, pytest.param(Matrix, marks=pytest.mark.slow)])
def platform(request):
    if request.param is Matrix:
        yield Matrix(request.getfixturevalue("homeserver"))
    else:
        with request.param() as running:
            yield running


async def test_the_owner_asks_and_follows_up_and_a_member_gets_a_verdict(chat, platform, store):
    question = platform.say("Which queue, for R&D <today>?\n- Kafka\n- SQS")
    assert (await chat.post("A committee will decide")).reply_to == question
    await chat.decide()
    result = await chat.post("Result")
    assert "“Which queue, for R&D <today>?”" in result.text
    assert (result.room, result.reply_to) == (platform.direct_with(platform.owner), question)

    platform.say("And if money is short?", reply_to=result.id)
    await chat.post("The same committee")
    first, second = await store.sql(
        "SELECT decision, asked FROM questions JOIN decisions ON id = decision ORDER BY seq"
    )
    assert first.asked["options"] == ["Kafka", "SQS"]
    assert second.asked["question"] == "And if money is short?"
    assert second.asked["follows"] == first.decision

    platform.say("Lunch, anyone?", author=platform.member, room=platform.shared)
    handed = platform.say("!think Plant a park", author=platform.member, room=platform.shared)
    await chat.post("The mind has it")
    (injected,) = await store.events("thought.injected")
    assert injected.payload["origin"] == "visitor"
    await chat.stepped.pool(injected.payload["thought"])
    await chat.stepped.run_tick()
    verdict = await chat.post(" against, mean ")
    assert (verdict.room, verdict.reply_to) == (platform.shared, handed)
    assert len(await store.sql("SELECT * FROM chat_inbox")) == 3


async def test_a_button_or_a_reaction_decides_the_commit_that_was_shown(
    chat, platform, store, offer
):
    thought, other = await offer(FIRST), await offer("c" * 40)
    await chat.report()
    shown = await chat.post(f"Commit {FIRST[:12]} passed")
    await offer(SECOND, thought)
    platform.press(shown, "approve")
    await chat.post("has changed")
    platform.react(shown, "👎")
    await chat.post("has changed", number=2)
    assert not await store.events("task.approved", "task.rejected")

    platform.react(await chat.post(f"Commit {SECOND[:12]} passed"), "👍")
    await chat.post(f"Commit {SECOND[:12]} is approved")
    platform.press(await chat.post(f"Commit {'c' * 12} passed"), "reject")
    await chat.post("The patch is rejected")
    approved, rejected = await store.events("task.approved", "task.rejected")
    assert (approved.payload["thought"], approved.payload["commit"]) == (thought, SECOND)
    assert rejected.payload["thought"] == other


async def test_others_words_stay_text_in_a_message_that_must_be_split(chat, platform, store, offer):
    thought = await offer(FIRST, words=HOSTILE, review=HOSTILE)
    diff = "\n".join(f"+line-{number}- {HOSTILE}" for number in range(120))
    await store.sql("UPDATE texts SET body = :diff WHERE body = '{}'", diff=diff)
    platform.say("!approvals")
    last = await chat.post(f"/t/{thought}")
    posts = platform.posts
    assert len(posts) > 2
    assert [post for post in posts if post.has_buttons] == [last]
    whole = "\n".join(post.text for post in posts)
    places = [whole.index(f"+line-{number}- ") for number in range(120)]
    assert places == sorted(places)
    assert whole.count("HOSTILE") == 122
    for words in ("HOSTILE", "everyone", "channel", "evil", "kill"):
        assert not any(words in post.live for post in posts)


async def test_what_was_sent_while_it_was_down_runs_once(make_chat, platform, store):
    chat = await make_chat()
    async with chat.running():
        earlier = platform.say("!think Before it stopped")
        await chat.post("The mind has it")
        # Each room's place has been noted by the time that a later message is answered.
        await chat.settled()
    platform.say("!think In an old thread", reply_to=earlier)
    platform.say("!think The first of many", author=platform.member, room=platform.shared)
    for number in range(105):
        platform.say(f"Chatter {number}", author=platform.member, room=platform.shared)
    platform.say("!think The last of many", author=platform.member, room=platform.shared)
    for _ in range(2):
        async with chat.running():
            await chat.post("The mind has it", number=4)
            await chat.settled()
    assert len(await store.events("thought.injected", "thought.joined")) == 4


async def test_doctor_names_a_room_that_is_shut_and_a_token_that_is_wrong(
    make_chat, platform, store, caplog
):
    caplog.set_level(logging.DEBUG, "telegram")
    chat = await make_chat(account={"rooms": [platform.shared, platform.unlisted]})
    (account,) = chat.settings.chat.accounts
    signed_in, shut = await check_account(account, store.folders)
    assert (signed_in[0], shut[0]) == (True, False)
    assert shut[1].startswith(platform.unlisted)

    saved(store.folders.home, f"{platform.name}.token", "7:wrong-s3cret")
    ((passed, told),) = await check_account(account, store.folders)
    assert (passed, "refused the token" in told) == (False, True)
    async with chat.running(until="failed"):
        assert await store.sql("SELECT failure FROM chat_connections", "owner") == [(told,)]
    assert "s3cret" not in told + caplog.text


@on_stand_ins
async def test_a_rate_limit_is_waited_out(chat, platform):
    platform.limits = [1]
    platform.say("!status")
    await chat.post("Thoughts:")
    refused, taken = platform.tries
    assert taken - refused >= 1


@pytest.mark.parametrize("platform", [Slack, Discord], indirect=True)
async def test_a_mention_of_the_bot_begins_a_command(chat, platform):
    platform.say("@mind think Plant a park", author=platform.member, room=platform.shared)
    assert (await chat.post("The mind has it")).room == platform.shared


@pytest.mark.parametrize("platform", [Slack], indirect=True)
async def test_slack_is_followed_to_a_new_socket(chat, platform):
    await chat.settled()
    platform.refresh()
    platform.say("!status")
    await chat.post("Thoughts:")
    await chat.settled()
    assert sum("Thoughts:" in post.text for post in platform.posts) == 1


@pytest.mark.parametrize("platform", [Discord], indirect=True)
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
