"""A seeded month and more of a busy mind, on the real ledger, against the provider's own tally."""

import asyncio
import json
import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta

import pytest

from contract.steps import WaitingForModel
from domains.operations.verify import verify
from mind.budget import OVERHEAD_TOKENS, committee_micros, cost_micros
from substrate.settings.registry import parameters
from tests.support.brokers import entry
from tests.support.provider import Raw, completion, usual_reply
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings

SEATS = 3
LAST_HOUR = datetime(2031, 1, 31, 23, tzinfo=UTC)
LOWERED_ON = date(2031, 2, 4)
END = date(2031, 2, 12)


class Biller:
    """Bills anything up to its prices, for failures too, and keeps its own tally."""

    def __init__(self, seed, clock, models):
        self._seed, self._clock = seed, clock
        self._prices = {model.id: model.prices for model in models}
        self.tally = Counter()

    def __call__(self, call):
        request = json.dumps(call.body, ensure_ascii=False).encode()
        chance = random.Random(f"{self._seed} {self._clock.at} {request}")
        fault = chance.choices(["", "busy", "broken", "unsaid", "garbled"], [40, 1, 1, 1, 1])[0]
        if fault == "busy":
            return Raw({}, 429)
        most = len(request) + OVERHEAD_TOKENS, call.body["max_tokens"]
        used = [chance.choice([each, chance.randint(each // 2, each)]) for each in most]
        billed = cost_micros(self._prices[call.body["model"]], *used)
        self.tally[self._clock.at.date(), call.purpose == "moderation"] += billed
        if fault == "broken":
            return Raw({}, 500)
        content = "Hm." if fault == "garbled" else json.dumps(usual_reply(call))
        return completion(content, usage=None if fault == "unsaid" else used)

    def between(self, first, last, intake=(False, True)):
        return sum(n for (d, i), n in self.tally.items() if first <= d <= last and i in intake)


def settings_for(provider, chance, usd):
    """Random prices, at which a silent committee's worst case is 2% of the month's cognition."""
    asked = [(chance.uniform(0.5, 1), chance.uniform(1, 4)) for _ in range(3)]

    def priced(scale, monthly_usd=usd):
        models = [
            entry(
                f"m{n}",
                input_usd_per_mtok=f"{i * scale:.6f}",
                output_usd_per_mtok=f"{o * scale:.6f}",
            )
            for n, (i, o) in enumerate(asked)
        ]
        return scripted_settings(
            provider.url,
            models=models,
            budget={"monthly_usd": f"{monthly_usd:.6f}", "daily_usd": f"{usd / 25:.6f}"},
            committee={"seats": SEATS, "rounds": 1, "void_ballots": 100},
        )

    dearest = max(committee_micros(model, SEATS, 0) for model in parameters(priced(1)).models)
    return lambda monthly_usd: priced(0.02 * usd * 500_000 / dearest, monthly_usd)


async def live_a_while(store, stepped, clock, chance, until):
    """Ends as a killed process would, with calls in flight."""
    seats = []
    for _ in range(chance.randint(8, 24)):
        if clock.at.date() >= until:
            break
        # It thinks again at once while it can afford to.
        rest = timedelta(minutes=1 if seats else chance.randint(1, 36 * 60))
        # A busy mind does not sleep through the month's end, and with it the last of its allowance.
        clock.at = min(clock.at + rest, LAST_HOUR) if clock.at < LAST_HOUR else clock.at + rest
        await stepped.broker.tend()
        while len(await store.sql("SELECT 1 FROM thoughts WHERE stage = 'pooled'")) < 4:
            await store.pool(f"Idea {chance.random()}")
        seats = await stepped.convene()
        if (await store.sql("SELECT opened FROM ticks ORDER BY number DESC"))[0][0]["rounds"]:
            await stepped.converse(seats, 1)
        await asyncio.gather(*map(stepped.seat_steps.vote, seats))
        await stepped.close(seats)
    thoughts = [await store.submit(f"Idea {chance.random()}") for _ in range(4)]
    reading = [asyncio.create_task(stepped.moderate(thought)) for thought in thoughts]
    await asyncio.wait(reading, return_when=asyncio.FIRST_COMPLETED)
    for task in reading:
        task.cancel()
    for ended in await asyncio.gather(*reading, return_exceptions=True):
        assert not isinstance(ended, Exception) or isinstance(ended, WaitingForModel)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "usd"),
    [
        pytest.param(1, 5, marks=pytest.mark.long),
        (2, 20),
        pytest.param(3, 500, marks=pytest.mark.long),
    ],
)
async def test_no_cap_is_passed_and_the_budget_is_used_all_month(store, provider, clock, seed, usd):
    chance, cap = random.Random(seed), usd * 10**6
    settings_at = settings_for(provider, chance, usd)
    biller = Biller(seed, clock, parameters(settings_at(usd)).models)
    for purpose in ("moderation", "remark", "vote"):
        provider.script(purpose, biller)
    tick, before_lowering = 0, None
    while clock.at.date() < END:
        if clock.at.date() >= LOWERED_ON and before_lowering is None:
            before_lowering = biller.between(date(2031, 2, 1), date.max)
        monthly_usd = usd if before_lowering is None else usd / 20
        async with stepped_world(store, settings_at(monthly_usd)) as stepped:
            stepped.tick = tick
            await live_a_while(
                store, stepped, clock, chance, LOWERED_ON if before_lowering is None else END
            )
            tick = stepped.tick

    january = date(2031, 1, 1), date(2031, 1, 31)
    assert biller.between(*january, intake=[False]) <= cap // 2
    assert biller.between(*january, intake=[True]) <= cap // 10
    assert max(biller.between(day, day) for day, _ in biller.tally) <= cap // 25
    assert 0 < biller.between(date(2031, 2, 1), date.max) <= max(before_lowering, cap // 20)

    spent = Counter()
    for day, micros in await store.sql("SELECT day, micros FROM spend WHERE sub_cap = 'cognition'"):
        spent[day.month, min((day.day - 1) // 8, 3)] += micros
    quarters = [spent[1, quarter] / (cap / 2) for quarter in range(4)]
    assert sum(quarters) >= 0.85
    assert all(0.15 < share < 0.35 for share in quarters), quarters
    assert await store.sql("SELECT 1 FROM calls WHERE NOT logged") == []
    charged = dict(await store.sql("SELECT day, sum(micros) FROM spend GROUP BY day"))
    assert all(biller.between(day, day) <= charged[day] for day, _ in biller.tally)
    rungs = {event.payload["rung"] for event in await store.events("ladder.stepped")}
    assert {"no_conversation", "triage_only", "hibernation"} <= rungs
    async with store.owner.snapshot() as connection:
        await verify(connection, rebuild=True)
