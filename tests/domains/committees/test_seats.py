import asyncio
import json

from contract.steps import Turn
from domains.committees.briefs import read_briefs
from domains.operations.verify import verify
from tests.support.provider import Gate, Raw, usual_reply, vote
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings


async def test_first_remarks_are_blind_and_later_ones_are_not(store, provider):
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        await store.pool("Plant a park")
        seats = await stepped.convene()
        await stepped.converse(seats, 1)
        await stepped.converse(seats, 2)
    assert [call.prompt.count("So says") for call in provider.calls] == [0] * 9 + [9] * 9
    orders = {
        call.prompt.partition("so far:")[2].partition("It is")[0] for call in provider.calls[9:]
    }
    assert len(orders) == 9


async def test_a_seat_may_ask_reply_or_pass(store, provider):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as stepped:
        thought = await store.pool("Plant a park")
        first, second, third = seats = await stepped.convene()
        moves = {
            first.agent: {"move": "question", "to": second.agent, "text": "Who waters it?"},
            second.agent: {"move": "pass", "to": "everyone", "text": ""},
            third.agent: {"move": "question", "to": "the owner", "text": "Why?"},
        }
        provider.script("remark", lambda call: moves[call.agent])
        await stepped.converse(seats, 1)
        moves[second.agent] = {"move": "reply", "to": first.agent, "text": "The rain."}
        await stepped.converse([second], 2)
        said = (await stepped.read(thought)).conversation
    assert [(remark.move, remark.to) for remark in said] == [
        ("question", second.agent),
        ("pass", None),
        ("statement", None),
        ("reply", first.agent),
    ]


async def test_each_activity_can_run_twice_and_acts_once(store, provider):
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        await store.pool("Plant a park")
        seats = await stepped.convene()
        stepped.tick = 0
        assert await stepped.convene() == seats
        await asyncio.gather(stepped.converse(seats, 1), stepped.converse(seats, 1))
        await asyncio.gather(*(stepped.seat_steps.vote(seat) for seat in seats * 2))
        await asyncio.gather(stepped.close(seats), stepped.close(seats))
    types = [event.type for event in await store.events()]
    assert (types.count("remark.made"), types.count("vote.cast")) == (9, 9)
    for once in ("tick.opened", "committee.seated", "vote.revealed", "idea.graduated"):
        assert types.count(once) == 1


async def test_seats_that_come_together_are_told_what_each_would_be_told_alone(store, provider):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as stepped:
        for words in ("Plant a park", "Dig a pond"):
            await store.pool(words)
        seats = await stepped.convene()
        await stepped.converse(seats, 1)
    wanted = [*seats, *(Turn(**seat.wire(), round=2) for seat in reversed(seats))]
    async with store.broker.snapshot() as connection:
        together = await read_briefs(connection, wanted)
        assert together == [(await read_briefs(connection, [each]))[0] for each in wanted]
    for seat, told in zip(wanted, together, strict=True):
        its_own = {each.agent for each in seats if each.thought == seat.thought}
        assert (
            {each.agent for each in told.brief.heard}
            == {seat.agent, *told.brief.colleagues}
            == its_own
        )


async def test_one_batch_gives_each_seat_its_own_end(store, provider):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as stepped:
        thought = await store.pool("Plant a park")
        _, silent, early = seats = await stepped.convene()
        provider.script(
            "remark", lambda c: Raw({}, 400) if c.agent == silent.agent else usual_reply(c)
        )
        provider.script("vote", lambda c: Raw({}, 400) if c.agent == silent.agent else vote(4))
        asked = [*seats, early.model_copy(update={"agent": "nobody"}), *seats]
        turns = [Turn(**seat.wire(), round=1) for seat in asked]
        await stepped.seat_steps.remark(turns[2])
        spoken = await asyncio.gather(*map(stepped.seat_steps.remark, turns))
        await stepped.seat_steps.vote(early)
        voted = await asyncio.gather(*map(stepped.seat_steps.vote, asked))
        await stepped.close(seats)
        view = await stepped.read(thought)
    for acts, done in ((spoken, "spoke"), (voted, "voted")):
        ends = [done, "blocked", done]
        assert [each.act for each in acts] == [*ends, "late", *ends]
    assert (len(view.conversation), len(view.votes)) == (2, 2)


async def test_a_late_vote_is_charged_and_discarded(store, provider):
    settings = scripted_settings(
        provider.url, model={"output_usd_per_mtok": "1"}, budget={"monthly_usd": "9"}
    )
    async with stepped_world(store, settings) as stepped:
        thought = await store.pool("Plant a park")
        *prompt, slow = seats = await stepped.convene()
        provider.script("vote", gate := Gate(len(prompt)))
        for seat in prompt:
            await stepped.seat_steps.vote(seat)
        late = asyncio.create_task(stepped.seat_steps.vote(slow))
        await asyncio.to_thread(gate.holding.wait)
        await stepped.close(seats)
        gate.open()
        assert (await late).act == "late"
        view = await stepped.read(thought)
    assert [each.agent for each in view.votes] == [seat.agent for seat in prompt]
    assert view.cost_micros == 9 * 20


async def test_three_void_ballots_expire_an_idea_and_none_is_revealed(store, provider):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as stepped:
        thought = await store.pool("Plant a park")
        provider.script(
            "vote", lambda _: vote(9, "Sealed for good.") if len(provider.calls) % 7 == 1 else {}
        )
        sat = [tick for tick in range(1, 9) if await stepped.run_tick()]
        view = await stepped.read(thought)
    assert sat == [1, 3, 7]
    assert (view.status, view.expiry.reason, view.votes) == ("expired", "no_quorum", None)
    assert [each.void.message for each in view.committees] == ["No quorum, 1 of 3"] * 3
    assert await store.sql("SELECT 1 FROM texts WHERE body = 'Sealed for good.'") == []


async def test_ballots_voided_by_an_outage_do_not_count(store, provider):
    settings = scripted_settings(provider.url, committee={"seats": 3, "void_ballots": 1})
    async with stepped_world(store, settings) as stepped:
        thought = await store.pool("Plant a park")
        provider.script("vote", Raw({}, 503))
        assert await stepped.run_tick()
        assert [await stepped.run_tick() for _ in range(3)] == [[]] * 3
        provider.script("vote", vote(5))
        await stepped.broker.tend()
        await stepped.run_tick()
        view = await stepped.read(thought)
    assert view.status == "graduated"
    assert view.committees[0].void.outage


async def test_a_nul_in_a_reply_is_cleaned_charged_and_verifies(store, provider):
    settings = scripted_settings(
        provider.url, model={"output_usd_per_mtok": "1"}, budget={"monthly_usd": "9"}
    )
    provider.script("remark", {"move": "statement", "to": "everyone", "text": "Ye\0s\ud800."})
    provider.script("vote", vote(4, "Fi\0ne."))
    async with stepped_world(store, settings) as stepped:
        thought = await store.pool("Plant\0 a park")
        await stepped.run_tick(rounds=1)
        view = (await stepped.read(thought)).wire()
    assert (view["text"], view["conversation"][0]["text"]) == ("Plant a park", "Yes.")
    assert view["votes"][0]["rationale"] == "Fine."
    assert view["costMicros"] == 18 * 20
    async with store.owner.snapshot() as connection:
        assert (await verify(connection, rebuild=True)).votes == 9


async def test_a_long_debate_is_trimmed_to_the_context_and_the_rest_stays_whole(store, provider):
    text = ("Plant a park by the river. " * 70).strip()
    provider.script(
        "remark", {"move": "statement", "to": "everyone", "text": "Hear me out. " * 1600}
    )
    async with stepped_world(
        store, scripted_settings(provider.url, model={"context_tokens": 2048})
    ) as stepped:
        await store.pool(text)
        seats = await stepped.convene()
        await stepped.converse(seats, 1)
        await stepped.converse(seats, 2)
        assert (await stepped.seat_steps.vote(seats[0])).act == "voted"
    ((persona,),) = await store.sql(
        "SELECT body FROM texts JOIN agents ON id = persona_id WHERE name = :a", a=seats[0].agent
    )
    call = provider.calls[-1]
    assert call.thought == text
    assert json.dumps(persona, ensure_ascii=False) in call.prompt
    assert "Reply with JSON alone" in call.prompt
    assert "Hear me out" in call.prompt
    assert "more remarks are left out" in call.prompt
    assert len(call.prompt) / 3 + call.body["max_tokens"] <= 2048


async def test_a_thought_that_cannot_fit_is_never_sent_cut_short(store, provider):
    async with stepped_world(
        store, scripted_settings(provider.url, model={"context_tokens": 1024})
    ) as stepped:
        thought = await store.pool("园" * 2000)
        await stepped.run_tick()
        (committee,) = (await stepped.read(thought)).committees
    assert {seat.blocked for seat in committee.seats} == {"too_long"}
    assert provider.calls == []


async def test_a_prompt_holds_no_id_and_its_record_lists_what_it_quotes(store, provider):
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        thought = await store.pool("Plant a park")
        seats = await stepped.convene()
        await stepped.converse(seats, 1)
        await stepped.seat_steps.vote(seats[0])
    quoted = await store.sql(
        "SELECT texts.id, body FROM calls JOIN texts ON texts.id = ANY (calls.quotes) "
        "WHERE purpose = 'vote'"
    )
    prompt = provider.calls[-1].prompt
    assert len(quoted) == 11
    assert all(json.dumps(body, ensure_ascii=False) in prompt for _, body in quoted)
    assert not any(each in prompt for each in (thought, *(text_id for text_id, _ in quoted)))
