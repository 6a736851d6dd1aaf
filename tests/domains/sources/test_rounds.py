import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from contract.wording.message_wording import REPORTED, message_about
from domains.operations.verify import verify
from domains.privacy.service import redact
from domains.sources import admission, service
from domains.sources.queries import list_sources
from domains.sources.steps import FAILURES_BEFORE_ALERT
from domains.world import service as world
from substrate.db.database import Database
from substrate.db.provision import provision
from substrate.settings.sources import Source
from tests.support.console import Console
from tests.support.snapshots import restored, snapshot_writer, tables_that_say
from tests.support.sources import Feed, in_this_process, run_round
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings


@pytest.fixture
def feed():
    with Feed("Old 3", "Old 2", "Old 1") as served:
        yield served


@pytest.fixture
def later(store, feed, clock):
    """Lets time pass, runs a round, and returns the words of every thought."""

    def run(*others, minutes=15, **keys):
        clock.advance(minutes=minutes)
        return run_round(store, feed.source(**keys), *others)

    return run


async def standing(store, feed):
    async with store.owner.snapshot() as connection:
        return (await list_sources(connection, [Source(**feed.source())]))[0]


async def first_thought(store):
    return (await store.events("thought.injected"))[0].payload["thought"]


async def test_a_first_poll_takes_nothing_old(feed, later):
    assert await later() == []
    feed.publish("New 1", "New 2")
    assert await later() == await later() == ["New 1", "New 2"]


async def test_a_first_poll_takes_the_newest_if_asked_though_it_failed_at_first(feed, later):
    feed.status = 500
    await later(first_items=2)
    feed.status = 200
    assert await later(first_items=2) == await later(first_items=3) == ["Old 2", "Old 3"]


async def test_neither_another_address_nor_an_opened_archive_brings_old_items(feed, later):
    await later()
    feed.publish(
        {"title": "Archived", "pubDate": "Tue, 01 Jan 2030 00:00:00 GMT"},
        {"title": "Backdated", "pubDate": "Mon, 30 Dec 2030 00:00:00 GMT"},
    )
    assert await later() == ["Backdated"]
    feed.publish("Old elsewhere")
    assert await later(url=f"{feed.url}/other") == ["Backdated"]


async def test_an_item_is_hidden_until_it_is_moderated_and_then_names_its_source(
    store, provider, feed, later, visit
):
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        await later(first_items=1, thought_kind="question")
        thought = await first_thought(store)
        assert (view := await stepped.read(thought)).text is None
        assert (view.stage, view.origin, view.source) == ("moderating", "source", "news")
        await stepped.pool(thought)
        view = await stepped.read(thought)
    assert (view.text.unquoted, view.kind) == ("Old 3", "question")
    assert "from the source news" in (await visit().get(f"/t/{thought}")).text
    assert thought in (await visit().get("/v1/thoughts?q=old&order=best")).text
    async with store.owner.snapshot() as connection:
        await verify(connection, rebuild=True)


async def test_items_over_the_daily_limit_wait_though_the_feed_drops_them(store, feed, later):
    await later()
    feed.publish(*(f"New {number}" for number in range(5)))
    assert await later(daily_limit=2) == ["New 0", "New 1"]
    feed.entries = []
    assert len(await later(daily_limit=2, minutes=23 * 60)) == 2
    view = await standing(store, feed)
    assert (view.taken_today, view.waiting) == (2, 3)
    feed.status = 500
    assert (await later(daily_limit=2, minutes=30))[2:] == ["New 2", "New 3"]


async def test_no_item_comes_twice_whatever_its_id_words_or_source(store, feed, later):
    with Feed() as second:
        other = second.source(name="other")
        await later(other)
        await store.submit("Sent by hand")
        feed.publish(
            {"guid": "a", "title": "Plant a park"}, {"guid": "b", "title": "PLANT a  park"}
        )
        feed.publish("Sent by hand", {"guid": "empty", "title": " "})
        second.publish("Plant a park")
        assert await later(other, daily_limit=1) == ["Sent by hand", "Plant a park"]
        feed.entries = [{"guid": "a", "title": "Plant two parks"}, {"guid": "c", "title": "Old 1"}]
        second.publish("Old 2")
        assert (await later(other))[2:] == ["Old 2"]
    assert await store.events("thought.joined") == []


async def test_a_redacted_item_is_gone_and_does_not_come_back(store, feed, later):
    await store.found()
    feed.publish("Zelda lives here")
    await later(first_items=1)
    await redact(store.owner, store.folders, await first_thought(store))
    feed.publish({"guid": "another id", "title": "Zelda lives here"})
    with Feed("Zelda lives here") as second:
        assert await later(second.source(name="other", first_items=1)) == []
    assert await tables_that_say(store.admin_url, "Zelda") == set()


@pytest.mark.parametrize("daily_limit", [0, 1], ids=["waiting", "dropped as a repeat"])
async def test_nor_does_one_with_the_words_of_a_redacted_thought_from_elsewhere(
    store, feed, later, daily_limit
):
    await store.found()
    await store.submit("Zelda lives here")
    feed.publish("Zelda  lives HERE", "Plant a park")
    await later(first_items=2, daily_limit=daily_limit)
    await redact(store.owner, store.folders, await first_thought(store))
    assert await tables_that_say(store.admin_url, "Zelda") == set()
    with Feed("Zelda lives here") as second:
        assert await later(second.source(name="other", first_items=1)) == ["Plant a park"]


async def test_nor_does_it_after_a_restore_from_before_it_was_seen(
    store, feed, later, clock, tmp_path
):
    await store.found()
    await later()
    await (shipping := snapshot_writer(store)).ship(also_to=tmp_path / "older")
    feed.publish("Zelda lives here", "Plant a park")
    await later()
    await redact(store.owner, store.folders, await first_thought(store))
    await shipping.ship()
    _, url, _ = await restored(store, tmp_path / "older", newer=[store.folders.snapshots])
    async with Database((await provision(url, "secret"))["broker"]) as broker:
        again = replace(store, broker=broker, admin=broker)
        assert await run_round(again, feed.source()) == ["Plant a park"]


async def test_a_crash_while_an_item_is_admitted_loses_and_repeats_nothing(later, monkeypatch):
    async def crash(*given):
        await submit(*given)
        raise RuntimeError

    submit = admission.submit_as_source
    with monkeypatch.context() as patch:
        patch.setattr(admission, "submit_as_source", crash)
        with pytest.raises(RuntimeError):
            await later(first_items=2)
    assert await later(minutes=0) == ["Old 2", "Old 3"]


async def test_two_brokers_poll_once(store, feed):
    await asyncio.gather(*(run_round(store, feed.source(first_items=3)) for _ in range(3)))
    assert (len(feed.taken), len(await store.events("thought.injected"))) == (1, 3)


async def test_sources_leave_half_of_the_moderators_backlog_to_visitors(store, feed):
    source, intake = feed.source(first_items=3), {"awaiting_moderation": 4}
    assert len(await run_round(store, source, intake=intake)) == 2
    await store.admit(await first_thought(store))
    assert len(await run_round(store, source, intake=intake)) == 3


@pytest.mark.parametrize("queue", [None, "broker", "broker-intake"])
async def test_a_pause_stops_polls(store, feed, later, queue):
    await store.found()
    await world.pause(store.owner, queue, timedelta(minutes=20))
    assert (await later(first_items=1), feed.taken) == ([], [])
    assert await later(first_items=1) == ["Old 3"]


async def test_what_a_poll_brings_back_after_a_kill_waits(store, feed):
    async def killed_meanwhile(*given):
        await world.kill_remotely(store.owner, store.folders)
        return await in_this_process(*given)

    await store.found()
    assert await run_round(store, feed.source(first_items=2), poll=killed_meanwhile) == []
    assert (await standing(store, feed)).waiting == 2


async def test_polls_keep_their_pace_and_the_pause_that_a_server_asks_for(feed, later):
    async def polls_after(minutes):
        before = len(feed.taken)
        await later(minutes=minutes)
        return len(feed.taken) - before

    assert [await polls_after(minutes) for minutes in (0, 14, 1)] == [1, 0, 1]
    feed.status = 500
    assert [await polls_after(minutes) for minutes in (15, 1, 1, 1)] == [1, 1, 0, 1]
    feed.status, feed.headers = 429, {"Retry-After": 3600}
    assert [await polls_after(minutes) for minutes in (4, 59, 1)] == [1, 0, 1]


async def test_a_failing_source_is_shown_and_reported_once_and_stops_no_other(
    store, feed, later, visit
):
    feed.status = 404
    with Feed("Plant a park") as second:
        assert await later(second.source(name="other", first_items=1)) == ["Plant a park"]
    console = await Console.by_link(store, visit(sources=[feed.source()]))
    assert "The source news is failing. The server answered 404." in await console.read()
    assert await store.events("source.lost") == []
    for _ in range(FAILURES_BEFORE_ALERT + 1):
        await later()
    feed.status = 200
    await later()
    news = [e for e in await store.events(*REPORTED) if e.type.startswith("source.")]
    alerts = [message_about(each.decoded(), each.occurred_at) for each in news]
    assert [each.title for each in alerts] == ["A source is failing", "A source is back"]
    assert "failing" not in await console.read()


async def test_a_full_queue_stops_polls_until_it_is_discarded(store, feed, later, monkeypatch):
    monkeypatch.setattr(service, "WAITING_MAX", 3)
    await later(first_items=3, daily_limit=0)
    feed.publish("New")
    await later(daily_limit=0)
    assert "human42 sources discard news" in (await standing(store, feed)).failure
    async with store.owner.transaction() as connection:
        (removed,) = await list_sources(connection, [])
        assert (removed.kind, removed.waiting) == (None, 3)
        assert await service.discard_waiting(connection, "News") == 3
    assert await tables_that_say(store.admin_url, "Old 1") == set()
    assert await later() == ["New"]
