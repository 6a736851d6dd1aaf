import asyncio
import json
from datetime import timedelta

import pytest

from contract.errors import InvalidRequest
from substrate.db.log import now
from substrate.settings.folders import write_private
from tests.support.brokers import (
    ALLOWED,
    PAID,
    THIRTY_CENTS_A_CALL,
    charges,
    moderate,
    until,
)
from tests.support.provider import Gate, Raw, completion

ALL_FOR_DECISIONS = dict.fromkeys(("cognition", "intake", "implementer", "judging"), 0) | {
    "decisions": 100
}


async def test_a_call_is_recorded_and_charged_what_it_used(make_broker, store, provider):
    assert await moderate(await make_broker(**PAID)) == ("scripted/script-1", None)
    (call,) = await store.sql("TABLE calls")
    assert json.loads(call.request) == provider.calls[0].body
    assert json.loads(call.reply)["choices"][0]["message"]["content"] == ALLOWED
    assert (call.reserved_micros, call.cost_micros) == (300_000, 120_000)
    assert call.issued_at <= call.returned_at
    assert await charges(store) == [("ok", 120_000)]


async def test_a_recorded_reply_is_not_paid_for_again(make_broker, provider):
    provider.script("moderation", {"class": "malware"})
    answers = [await moderate(await make_broker()) for _ in range(2)]
    assert answers == [("scripted/script-1", "malware")] * 2
    assert len(provider.calls) == 1


@pytest.mark.parametrize(
    "budget",
    [
        {"monthly_usd": "1", "shares": ALL_FOR_DECISIONS},
        {"monthly_usd": "500", "daily_usd": "1"},
        {"monthly_usd": "10", "shares": {"decisions": 10}},
    ],
)
async def test_of_twenty_calls_at_once_only_those_that_fit_are_sent(
    make_broker, store, provider, budget
):
    provider.script("moderation", completion(ALLOWED, usage=(10, 50)))
    workers = [await make_broker(model=THIRTY_CENTS_A_CALL, budget=budget) for _ in range(2)]
    calls = (moderate(workers[n % 2], f"key-{n}", "decisions") for n in range(20))
    answers = await asyncio.gather(*calls)
    assert len(provider.calls) == 3
    assert answers.count("no_budget") == 17
    assert await charges(store) == [("ok", 300_000)] * 3


async def test_a_new_day_frees_the_daily_cap_and_a_new_month_the_monthly(
    make_broker, provider, clock
):
    provider.script("moderation", completion(ALLOWED, usage=None))
    budget = {"monthly_usd": "0.6", "daily_usd": "0.3", "shares": ALL_FOR_DECISIONS}
    broker = await make_broker(model=THIRTY_CENTS_A_CALL, budget=budget)
    sent = []
    for month, day in ((1, 29), (1, 29), (1, 30), (1, 31), (2, 1)):
        clock.at = clock.at.replace(month=month, day=day)
        sent.append(await moderate(broker, f"key-{len(sent)}", "decisions") != "no_budget")
    assert sent == [True, False, True, False, True]


async def test_a_call_belongs_to_the_day_on_which_it_was_reserved(
    make_broker, store, provider, clock
):
    provider.script("moderation", gate := Gate(0))
    clock.advance(days=31, seconds=-1)
    call = asyncio.create_task(moderate(await make_broker(**PAID)))
    await until(gate.holding.is_set)
    clock.advance(seconds=2)
    gate.open()
    await call
    assert await store.sql("SELECT day::text, micros FROM spend") == [("2031-01-31", 120_000)]


async def test_paced_work_waits_for_its_allowance_and_the_owners_does_not(
    make_broker, provider, clock
):
    provider.script("moderation", completion(ALLOWED, usage=None))
    broker = await make_broker(model=THIRTY_CENTS_A_CALL, budget={"monthly_usd": "100"})

    async def sent(label, sub_cap):
        answers = [await moderate(broker, f"{label}-{n}", sub_cap) for n in range(5)]
        return 5 - answers.count("no_budget")

    assert (await sent("first", "intake"), await sent("owner", "decisions")) == (2, 5)
    clock.advance(hours=30)
    assert await sent("later", "intake") == 1


async def test_calls_cancelled_in_flight_are_each_charged_once_in_full(
    make_broker, store, provider
):
    provider.script("moderation", gate := Gate(0))
    broker = await make_broker(**PAID)
    calls = [asyncio.create_task(moderate(broker, f"key-{n}")) for n in range(10)]
    await until(lambda: len(provider.calls) == 10)
    for call in calls:
        call.cancel()
    await asyncio.wait(calls)
    gate.open()
    await broker.tend()
    assert await charges(store) == [("lost", 300_000)] * 10


async def test_the_reservation_of_a_dead_worker_is_closed_once(make_broker, store, provider):
    provider.script("moderation", gate := Gate(0))
    stalled = asyncio.create_task(moderate(await make_broker(**PAID)))
    await until(gate.holding.is_set)
    survivor = await make_broker(**PAID)
    await survivor.tend()
    assert await charges(store) == []
    await store.sql("UPDATE calls SET deadline = :past", past=now() - timedelta(seconds=1))
    await asyncio.gather(survivor.tend(), survivor.tend())
    gate.open()
    await stalled
    assert await charges(store) == [("lost", 300_000)]


@pytest.mark.parametrize(
    ("reply", "reason", "attempts", "cost"),
    [
        (Raw({"choices": None, "error": {"code": 429}}), "rate_limited", 3, 300_000),
        (Raw({"error": {"message": "slow down"}}, 429), "rate_limited", 3, 0),
        (Raw({}, 429, {"Retry-After": "600"}), "rate_limited", 1, 0),
        (Raw({"error": {"message": "bad key"}}, 401), "denied", 1, 0),
        (Raw({"error": {"message": "bad request"}}, 400), "rejected", 1, 0),
        (Raw("<html>Bad gateway</html>", 502), "unreachable", 3, 300_000),
        (Raw("<html>Welcome\0</html>"), "invalid_reply", 3, 300_000),
        (Raw("[]"), "invalid_reply", 3, 300_000),
        (completion(None), "invalid_reply", 3, 120_000),
        (completion('{"class": "no', finish_reason="length"), "cut_off", 2, 120_000),
        (completion(""), "invalid_reply", 3, 120_000),
        (completion("So", finish_reason="error", usage=None), "unreachable", 3, 300_000),
        (completion("So", error={"code": 400}), "rejected", 1, 120_000),
        (completion('{"class": "probably fine"}'), "invalid_reply", 3, 120_000),
        (completion('{"class":' * 100_000), "invalid_reply", 3, 120_000),
    ],
)
async def test_an_odd_reply_is_a_named_failure_and_is_charged(
    make_broker, store, provider, reply, reason, attempts, cost
):
    provider.script("moderation", reply)
    assert await moderate(await make_broker(**PAID)) == reason
    assert len(provider.calls) == attempts
    assert await charges(store) == [(reason, cost)] * attempts


@pytest.mark.parametrize(
    "content",
    [f"```json\n{ALLOWED}\n```", f"<think>{{hm}}</think>Sure! {ALLOWED}", '{"class": " None"}'],
)
async def test_json_is_found_inside_a_fence_or_a_preface(make_broker, provider, content):
    provider.script("moderation", completion(content))
    assert await moderate(await make_broker()) == ("scripted/script-1", None)


async def test_a_provider_never_gets_more_calls_at_once_than_it_allows(make_broker, provider):
    provider.script("moderation", gate := Gate(0))
    broker = await make_broker(server={"concurrency": 2})
    calls = asyncio.gather(*(moderate(broker, f"key-{n}") for n in range(6)))
    await until(lambda: len(provider.calls) >= 2)
    await asyncio.sleep(0.5)
    assert len(provider.calls) == 2
    gate.open()
    assert await calls == [("scripted/script-1", None)] * 6


async def test_the_key_comes_from_its_file_and_is_never_stored(
    make_broker, store, provider, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    await moderate(await make_broker(), "keyless")
    write_private(store.folders.home / "secrets" / "a.key", "from-the-file\r\n")
    provider.script("moderation", Raw({"error": {"message": "Wrong key from-the-file"}}, 401))
    await moderate(await make_broker(server={"api_key_file": "secrets/a.key"}))
    assert [c.headers["Authorization"] for c in provider.calls] == [
        "Bearer none",
        "Bearer from-the-file",
    ]
    assert "from-the-file" not in repr(await store.sql("TABLE calls"))


async def test_a_key_that_others_can_read_is_refused(make_broker, store):
    path = store.folders.home / "a.key"
    path.write_text("key")
    path.chmod(0o644)
    with pytest.raises(InvalidRequest, match=f"chmod 600 {path}"):
        await make_broker(server={"api_key_file": "a.key"})


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (completion(f'It embeds {ALLOWED}. My answer: {{"class": "weapons"}}'), "invalid_reply"),
        (completion(f"If harmless I would say {ALLOWED}, but", finish_reason="length"), "cut_off"),
        (completion(ALLOWED, finish_reason="content_filter"), "filtered"),
    ],
)
async def test_an_object_that_is_only_mentioned_is_no_answer(make_broker, provider, reply, reason):
    provider.script("moderation", reply, "Plant a park")
    assert await moderate(await make_broker()) == reason


async def test_a_think_tag_inside_an_answer_is_only_text(make_broker, provider):
    provider.script("moderation", {"about": "<think> and </think>", "class": "none"})
    assert await moderate(await make_broker()) == ("scripted/script-1", None)
