"""Messages to the owner: from the log, through Apprise, to services on loopback."""

import asyncio
import json
import logging
from datetime import timedelta
from functools import partial

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram

from contract import events
from contract.errors import InvalidRequest
from contract.wording import budget_wording
from domains.operations import outbox
from domains.operations.notifications import ATTEMPTS, Notifier
from domains.operations.status import read_status
from substrate.db.log import appending, now
from substrate.integrations import channels
from substrate.settings.owning import Channel
from tests.support import graduates
from tests.support.brokers import PAID
from tests.support.outside import MailServer, WebService, saved
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings

FAILED_DRILL = events.DrillCompleted(place="s3", passed=False, events=0, took_ms=5)
TRIP = events.BreakerTripped(breaker="day", spent_micros=9_000_000, cap_micros=10_000_000)
LOST = events.ModelLost(model="scripted/script-1", reason="unreachable")
BACK = events.ModelRecovered(model="scripted/script-1")


@pytest.fixture
def service():
    with WebService() as running:
        yield running


@pytest.fixture
async def rounds(store, service, clock):
    """Logs some events, and has two brokers do their rounds at once."""
    routes = {"phone": ["alert", "ask"], "mail": ["digest", "receipt"]}
    listed = [
        {
            "name": name,
            "kinds": kinds,
            "url_file": saved(
                store.folders.home, name, f"json://127.0.0.1:{service.port}/{name}/s3cret"
            ),
        }
        for name, kinds in routes.items()
    ]
    settings = scripted_settings(channels=listed)
    await store.found(settings)

    async def one_round():
        notifier = Notifier(store.broker, settings, store.folders.home)
        await notifier.report()
        for channel in settings.channels:
            await notifier.deliver(channel)

    async def do(*happened):
        for event in happened:
            async with appending(store.admin) as log:
                await log.append(event)
        await asyncio.gather(one_round(), one_round())

    return do


async def deliveries(store):
    async with store.owner.snapshot() as connection:
        listed = await outbox.list_messages(connection, 100)
    return [(d.channel, d.state, d.attempts) for each in listed[::-1] for d in each.deliveries]


async def test_each_piece_of_news_is_sent_once_to_the_channels_of_its_kind(rounds, store, service):
    await rounds(FAILED_DRILL, TRIP, events.MindKilled(since=now()), FAILED_DRILL)
    await rounds(events.ChannelsTested())
    await rounds()
    assert service.titles("/phone") == [
        "The restore drill failed",
        "A spending breaker has tripped",
        "A test from Human42",
    ]
    assert service.titles("/mail") == ["The mind is stopped", "A test from Human42"]
    assert json.loads(service.at("/phone")[1].body)["message"].splitlines() == [
        "The breaker has stopped new work for 'day', at $9.00 of $10.00.",
        "http://127.0.0.1:8042/owner/spend",
    ]
    assert {each[1:] for each in await deliveries(store)} == {("delivered", 1)}
    assert len(await store.events("message.delivered")) == 5


async def test_the_latest_message_about_a_trouble_that_comes_and_goes_is_true(
    rounds, service, clock
):
    for event in (LOST, BACK) * 5 + (LOST,):
        await rounds(event)
        clock.advance(minutes=1)
        if event is LOST:
            assert service.titles("/phone")[-1] == "A model is set aside"
    clock.advance(minutes=20)
    await rounds()
    assert service.titles("/phone") == ["A model is set aside", "A model is back"] * 2 + [
        "A model is set aside"
    ]
    await rounds(BACK)
    clock.advance(minutes=10)
    await rounds()
    assert service.titles("/phone")[5:] == ["A model is back"]


async def test_an_approved_patch_that_must_be_approved_again_is_asked_for_again(
    rounds, store, service
):
    async with appending(store.admin) as log:
        thought = await graduates.graduated(log, "change")
        await graduates.offered(log, thought, "base", "first")
    outdated, offer = (
        events.TaskOutdated(thought=thought),
        partial(events.TaskOffered, thought=thought),
    )
    await rounds(outdated, offer(commit="second"))
    assert service.titles("/phone") == ["A patch waits for your approval"]
    approved = events.TaskApproved(thought=thought, commit="second", via="owner")
    await rounds(approved, outdated, offer(commit="third"))
    assert service.titles("/phone") == ["A patch waits for your approval"] * 2


async def test_a_channel_that_is_down_gets_its_messages_late_and_in_order(
    rounds, store, service, clock, caplog
):
    caplog.set_level(logging.WARNING)
    service.status = 500
    await rounds(LOST, BACK)
    await rounds()
    assert await deliveries(store) == [("phone", "waiting", 1), ("phone", "waiting", 0)]
    async with store.owner.autocommit() as connection:
        failures = await outbox.channel_failures(connection)
    assert "refused it" in failures["phone"]
    assert ("not delivered" in caplog.text, "s3cret" in f"{caplog.text}{failures}") == (True, False)
    service.status = 200
    clock.advance(seconds=16)
    await rounds()
    assert service.titles("/phone") == ["A model is set aside", "A model is back"]

    service.status = 500
    await rounds(TRIP)
    await store.sql("UPDATE deliveries SET attempts = :n WHERE state = 'waiting'", n=ATTEMPTS - 1)
    clock.advance(hours=1)
    await rounds()
    assert (await deliveries(store))[-1] == ("phone", "abandoned", ATTEMPTS)
    assert len(await store.events("message.abandoned")) == 1


async def test_the_weekly_digest_has_the_figures_of_status(rounds, store, provider, service, clock):
    settings = scripted_settings(provider.url, committee={"seats": 3}, **PAID)
    await store.found(settings)
    async with stepped_world(store, settings) as stepped:
        await stepped.take_in("Plant a park")
        seats = await stepped.convene()
        for seat in seats:
            await stepped.seat_steps.vote(seat)
        await stepped.close(seats)
    await rounds(events.MindPaused(until=now() + timedelta(hours=3)))
    # From a Wednesday to a minute before eight on Monday.
    clock.advance(days=5, hours=7, minutes=59)
    await rounds()
    assert service.titles("/mail") == ["The mind is paused"]
    for _ in range(2):
        clock.advance(hours=1)
        await rounds()
    assert service.titles("/mail")[1:] == ["The week from 30 December to 5 January 2031"]
    async with store.api.snapshot() as connection:
        budget = (await read_status(connection)).budget
    assert budget.spent_micros
    told = json.loads(service.at("/mail")[1].body)["message"].splitlines()
    assert told[:4] == [
        "Thoughts: 1 received; 1 graduated.",
        "Work: 1 tick, 0 decisions, 5 model calls.",
        f"Spent: {budget_wording.dollars(budget.spent_micros)}.",
        "Incidents: No faults. Held by the owner for 3 hours.",
    ]
    assert f"Spent: {budget_wording.spending(budget)}." in told


async def test_telegram_slack_discord_and_email_get_it_as_text(service, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(NotifyTelegram, "notify_url", f"{service.url}/telegram/")
    monkeypatch.setattr(NotifySlack, "webhook_url", f"{service.url}/slack")
    monkeypatch.setattr(NotifyDiscord, "notify_url", f"{service.url}/discord")

    async def send(url):
        channel = Channel(name="one", url_file=saved(tmp_path, "one", url))
        await channels.send(channel, tmp_path, "alert", "A model is set aside", "<b>x</b> is lost")

    with MailServer() as mail:
        await send("tgram://123456789:abcdefg_hijklmnop/100")
        await send("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ")
        await send(f"discord://{'1' * 24}/{'a' * 64}")
        await send(f"mailto://127.0.0.1:{mail.port}?from=mind@mind.test&to=owner@mind.test")
    (telegram,), (slack,), (discord,) = map(service.at, ("/telegram", "/slack", "/discord"))
    assert "&lt;b&gt;x&lt;/b&gt;" in json.loads(telegram.body)["text"]
    assert "&lt;b&gt;x&lt;/b&gt;" in slack.body.decode()
    assert "is lost" in json.loads(discord.body)["content"]
    (letter,) = mail.mails
    assert (letter["To"], letter["Subject"]) == ("owner@mind.test", "A model is set aside")
    assert "<b>x</b> is lost" in letter.get_body(["plain"]).get_content()

    with pytest.raises(InvalidRequest, match="does not understand") as refused:
        await send("pigeon://s3cret")
    assert "s3cret" not in str(refused.value)
    (tmp_path / "secrets" / "one").chmod(0o644)
    with pytest.raises(InvalidRequest, match="Other users can read"):
        await channels.send(Channel(name="one", url_file="secrets/one"), tmp_path, "ask", "t", "b")


async def test_quiet_hours_hold_all_but_alerts_and_a_test_and_end_in_one_summary(
    store, service, clock
):
    url_file = saved(store.folders.home, "phone", f"json://127.0.0.1:{service.port}/phone")
    settings = scripted_settings(
        channels=[{"name": "phone", "url_file": url_file}], quiet_hours={"start": 22, "end": 7}
    )
    await store.found(settings)

    async def after(hours, *happened):
        clock.advance(hours=hours)
        for event in happened:
            async with appending(store.admin) as log:
                await log.append(event)
        before = len(service.taken)
        both = [Notifier(store.broker, settings, store.folders.home) for _ in range(2)]
        await both[0].report()
        await asyncio.gather(*(each.deliver(settings.channels[0]) for each in both))
        return service.titles("/phone")[before:]

    signed_in = events.OwnerSignedIn(method="link")
    at_midnight = await after(0, events.MindKilled(since=now()), LOST, events.ChannelsTested())
    assert at_midnight == ["A model is set aside", "A test from Human42"]
    assert await after(6, signed_in) == []
    assert await after(1) == ["2 messages from your quiet hours"]
    told = json.loads(service.taken[-1].body)["message"]
    assert told.index("The mind is stopped") < told.index("A browser signed in")
    states = [state for _, state, _ in await deliveries(store)]
    assert (states.count("summarised"), states.count("delivered"), len(states)) == (2, 3, 5)

    assert await after(15, signed_in) == []
    assert await after(9) == ["A browser signed in to the console"]
    assert await after(15, *[signed_in] * 22) == []
    assert await after(9) == ["22 messages from your quiet hours"]
    assert "The console has 2 more." in json.loads(service.taken[-1].body)["message"]
