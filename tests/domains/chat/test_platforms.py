"""What must hold on every platform, through its real library. Matrix is a real Synapse."""

import logging

import pytest

from contract import events
from substrate.db.log import appending
from tests.support.chat.discord import Discord
from tests.support.chat.running import thought_texts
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
everywhere = pytest.mark.parametrize(
    "platform", [*STAND_INS, pytest.param(Matrix, marks=pytest.mark.slow)], indirect=True
)


@everywhere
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


@everywhere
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


@everywhere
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


@everywhere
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


@everywhere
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


@pytest.mark.parametrize("platform", [Slack, Discord], indirect=True)
async def test_a_mentioned_members_id_stays_out_of_a_thought(chat, platform, store):
    send = platform.send if platform.name == "slack" else platform.say
    send(f"!think Thank <@{platform.member}> for the park")
    await chat.post("The mind has it")
    assert await thought_texts(store) == ["Thank someone for the park"]


@pytest.mark.parametrize("platform", [Slack, Discord], indirect=True)
async def test_a_post_whose_reply_is_lost_is_not_made_again(chat, platform, store):
    platform.lost_replies = 1
    platform.say("!status")
    await chat.settled()
    platform.lost_replies = 1
    async with appending(store.admin) as log:
        await log.append(events.ModelLost(model="scripted/script-1", reason="unreachable"))
    await chat.report()
    await chat.rows("SELECT 1 FROM deliveries WHERE failure IS NOT NULL")
    await store.sql("UPDATE deliveries SET at = at - interval '1 hour'")
    await chat.rows("SELECT 1 FROM deliveries WHERE state = 'delivered'")
    assert (len(platform.posts), platform.lost_replies) == (3, 0)


@pytest.mark.parametrize(
    "platform", [Slack, Discord, pytest.param(Matrix, marks=pytest.mark.slow)], indirect=True
)
async def test_a_post_that_a_crash_left_unrecorded_is_not_made_again_and_can_be_answered(
    make_chat, platform, store, offer
):
    async with (await make_chat()).running() as chat:
        await offer(FIRST)
        platform.say("!approvals")
        shown = await chat.post(f"Commit {FIRST[:12]} passed")
        await chat.settled()
    await store.sql("UPDATE chat_outbox SET state = 'waiting', parts_sent = 0")
    await store.sql("DELETE FROM chat_receipts")
    async with chat.running():
        await chat.rows("SELECT 1 FROM chat_outbox HAVING bool_and(state = 'sent')")
        assert len(platform.posts) == 2
        platform.react(shown, "👍")
        await chat.post("is approved")
