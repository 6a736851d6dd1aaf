import re
from itertools import permutations

import pytest

from api.pages.report import html_report, markdown_report
from contract.decisions import DecisionView
from contract.errors import Human42Error
from tests.support.brokers import entry
from tests.support.provider import Raw, completion, scores, usual_reply
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings

WORTH = {"Kafka": 2, "SQS": 7, "Pigeons": -8}
PRICED = {"input_usd_per_mtok": "1", "output_usd_per_mtok": "1"}


@pytest.fixture
def decide(store, provider):
    provider.script(
        "scores", lambda call: scores(call, lambda option: WORTH.get(option, len(option)))
    )

    async def deciding(question="Which queue?", settings=None, **fields):
        given = {"budget": {"monthly_usd": "100"}, "committee": {"rounds": 1}} | (settings or {})
        async with stepped_world(store, scripted_settings(provider.url, **given)) as stepped:
            return await stepped.decide(question, **fields)

    return deciding


async def test_the_order_of_the_options_changes_nothing_that_a_seat_sees(decide, provider):
    prompts = set()
    for options in permutations(WORTH):
        provider.calls.clear()
        decided = await decide(options=options, seats=6)
        assert [each["option"] for each in decided["ranking"]] == ["SQS", "Kafka", "Pigeons"]
        assert (decided["winner"], decided["marginMilli"]) == ("SQS", 5000)
        prompts.add(frozenset(call.prompt for call in provider.calls))
    (seen,) = prompts
    for letter in "ABC":
        assert set(re.findall(rf'Option {letter}: "(.*)"', "\n".join(seen))) == set(WORTH)


async def test_the_strongest_dissent_and_the_blocked_are_named(decide, provider):
    agents = [seat["agent"] for seat in (await decide(options=list(WORTH)))["seats"]]
    rebels = {agents[0]: 8, agents[1]: 10}
    provider.script(
        "scores",
        lambda call: (
            {}
            if call.agent == agents[2]
            else scores(call, lambda o: rebels.get(call.agent, -8) if o == "Pigeons" else WORTH[o])
        ),
    )
    decided = await decide(options=list(WORTH))
    assert [decided["dissent"][name] for name in ("agent", "prefers", "by")] == [
        agents[1],
        "Pigeons",
        3,
    ]
    assert (decided["blocked"], len(decided["votes"])) == ([agents[2]], 8)


async def test_a_tie_is_too_close_to_call(decide):
    decided = await decide(options=["Red", "Tan"])
    assert (decided["tooClose"], "winner" in decided) == (True, False)


@pytest.mark.parametrize(
    ("read", "form", "options"),
    [
        ({"form": "yes_no", "options": []}, "yes_no", ["no", "yes"]),
        ({"form": "options", "options": ["Kafka", "SQS"]}, "options", ["kafka", "sqs"]),
        ({"form": "options", "options": ["SQS", "sqs."]}, "open", ["leeds", "york"]),
        ({"form": "open", "options": []}, "open", ["leeds", "york"]),
        (Raw({}, 400), "open", ["leeds", "york"]),
    ],
)
async def test_with_no_options_a_model_reads_the_form(decide, provider, read, form, options):
    proposals = iter(["Leeds", "leeds.", "York"])
    provider.script("form", read)
    provider.script("option", lambda call: {"option": next(proposals)})
    decided = await decide("Should we move?", seats=3)
    listed = sorted(option.lower().strip(".") for option in decided["options"])
    assert (decided["form"], listed) == (form, options)


async def test_one_proposal_among_blocked_seats_gives_no_result(decide, provider):
    first = iter([{"option": "Leeds"}])
    provider.script("option", lambda call: next(first, Raw({}, 400)))
    decided = await decide("Where should we move?", seats=3)
    assert (decided["status"], len(decided["blocked"])) == ("failed", 2)
    assert "scores" not in {call.purpose for call in provider.calls}


async def test_the_chair_writes_up_the_votes_and_cannot_overrule_them(decide, provider):
    provider.script("advice", {"why": "Take the pigeons.", "risks": "Hawks.", "change": "Rain."})
    decided = await decide(options=list(WORTH), seats=3)
    chair, _, challenger = decided["seats"]
    assert (decided["winner"], challenger["role"]) == ("SQS", "challenger")
    assert decided["recommendation"] == {
        "chair": chair["agent"],
        "model": chair["model"],
        "why": "Take the pigeons.",
        "risks": "Hawks.",
        "against": f"So objects {challenger['agent']}.",
        "challenger": challenger["agent"],
        "wouldChange": "Rain.",
    }
    (advice,) = (call.prompt for call in provider.calls if call.purpose == "advice")
    assert (advice.count("So scores"), 'answer is "SQS"' in advice) == (3, True)
    told = [call.agent for call in provider.calls if "argue the other side" in call.prompt]
    assert told == [challenger["agent"]]


async def test_the_votes_stand_if_nobody_can_write_them_up(decide, provider):
    provider.script("advice", Raw({}, 400))
    decided = await decide(options=list(WORTH), seats=3)
    assert (decided["winner"], "recommendation" in decided) == ("SQS", False)
    assert "No model could write" in decided["notes"][0]


async def test_seats_that_miss_a_fact_name_no_winner_and_say_what_would_settle_it(decide, provider):
    provider.script("scores", lambda call: scores(call, WORTH.get) | {"doubt": "notes_do_not_say"})
    decided = await decide(options=list(WORTH), seats=3)
    assert (decided["tooClose"], decided["doubt"]) == (True, "notes_do_not_say")
    assert decided.keys().isdisjoint({"winner", "confidenceMilli"})
    assert "**What would settle it.** “New facts.”" in markdown_report(
        DecisionView.model_validate(decided)
    )


async def test_a_round_in_which_nobody_speaks_ends_the_talk(decide, provider):
    provider.script("remark", {"move": "pass"})
    await decide(options=list(WORTH), seats=3, settings={"committee": {"rounds": 3}})
    assert [call.purpose for call in provider.calls].count("remark") == 3


async def test_a_named_model_has_no_stand_in_and_a_seed_changes_the_sampling(decide, provider):
    settings = {"models": [entry("one"), entry("two")]}
    await decide(options=list(WORTH), settings=settings, models=["TWO"], seed=1)
    seeds = {call.body["seed"] for call in provider.calls}
    provider.script("scores", Raw({}, 400))
    failed = await decide(options=list(WORTH), settings=settings, models=["two"], seed=2)
    assert (failed["status"], {call.body["model"] for call in provider.calls}) == (
        "failed",
        {"two"},
    )
    assert provider.calls[-1].body["seed"] not in seeds


async def test_a_bad_habit_speaks_and_has_no_vote(store, provider):
    settings = scripted_settings(provider.url, committee={"rounds": 1})
    async with stepped_world(store, settings, ("region", "habit-bad")) as stepped:
        drawn = await stepped.decide("Which?", options=list(WORTH), seats=18)
        named = await stepped.decide("Which?", options=list(WORTH), panel=["Sunk Cost", "insula"])
    assert "sunk-cost" not in {seat["agent"] for seat in drawn["seats"]}
    assert {remark["agent"] for remark in named["conversation"]} == {"sunk-cost", "insula"}
    assert ([vote["agent"] for vote in named["votes"]], named["status"]) == (["insula"], "decided")


async def test_without_a_quorum_there_is_no_result_and_the_scores_stay_sealed(
    decide, store, provider
):
    first = iter([True])
    provider.script(
        "scores", lambda call: usual_reply(call) if next(first, False) else Raw({}, 400)
    )
    decided = await decide(options=list(WORTH), seats=3)
    assert (decided["status"], decided["failure"], decided["votes"]) == (
        "failed",
        "No quorum, 1 of 3.",
        [],
    )
    assert "So scores" not in repr(await store.sql("SELECT act FROM decision_acts", "owner"))


async def test_context_that_does_not_fit_is_shared_out_and_said(decide, provider):
    context = [
        {"name": "long", "text": "So it goes.\n" * 9000},
        {"name": "short", "text": "\x1b[1;32mOne\x1b[0m\r\nTwo"},
    ]
    decided = await decide(options=list(WORTH), context=context, seats=3)
    long, short = decided["context"]
    assert (decided["blocked"], short["charactersRead"]) == ([], 7)
    assert 5000 < long["charactersRead"] < long["characters"]
    assert f"they read {long['charactersRead'] + 7:,} of" in decided["notes"][0]
    for call in provider.calls:
        assert '"One\\nTwo"' in call.prompt
        assert call.prompt.count("So it goes.") == (long["charactersRead"] + 1) // 12


async def test_a_report_opens_with_its_winner_and_its_warnings(decide):
    context = [{"name": "long", "text": "So it goes.\n" * 9000}, {"name": "piped", "text": "\n"}]
    view = DecisionView.model_validate(await decide(options=list(WORTH), context=context, seats=3))
    for report in (markdown_report(view), html_report(view).partition("</style>")[2]):
        opening = report.partition("mean +7.0")[0].partition("The ranking")[0]
        assert ("SQS" in opening, "did not fit" in opening) == (True, True)
        assert re.search(r"Blocked\b.*nobody", report)
        assert re.search(r"piped.*: empty", report)


async def test_max_cost_drops_the_conversation_and_then_refuses(decide, provider):
    def at_most(usd):
        return decide(options=list(WORTH), seats=3, max_cost_usd=usd, settings={"model": PRICED})

    refused = await at_most("0.001")
    assert "more than it may spend" in refused["failure"]
    assert provider.calls == []
    silent = await at_most("0.03")
    assert (silent["conversation"], silent["costMicros"], len(silent["notes"])) == ([], 600, 1)


async def test_max_cost_holds_through_retries(decide, provider):
    provider.script("scores", completion("Hm.", usage=None))
    decided = await decide(
        options=list(WORTH), seats=3, max_cost_usd="0.025", settings={"model": PRICED}
    )
    assert 20_000 < decided["costMicros"] <= 25_000


async def test_private_calls_ask_not_to_be_kept_and_local_only_stays_home(decide, provider):
    servers = [
        {"name": n, "base_url": provider.url, "kind": k}
        for n, k in (("scripted", "ollama"), ("far", "openrouter"))
    ]
    settings = {
        "providers": servers,
        "models": [entry("home"), entry("away", provider="far", **PRICED)],
    }
    assert (await decide(options=list(WORTH), settings=settings))["families"] == ["away", "home"]
    away = [call.body for call in provider.calls if call.body["model"] == "away"]
    assert {(b["provider"]["data_collection"], b["provider"]["zdr"]) for b in away} == {
        ("deny", True)
    }
    provider.calls.clear()
    provider.script("scores", Raw({}, 503))
    assert (await decide(options=list(WORTH), settings=settings, local_only=True))[
        "status"
    ] == "failed"
    assert "nothing was sent" in (await decide(settings=settings, local_only=True))["failure"]
    assert {call.body["model"] for call in provider.calls} == {"home"}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"options": ["Only"]}, "two or more"),
        ({"options": ["SQS", "sqs."]}, "1 and 2 are the same"),
        ({"options": list("abcdefghijk")}, "up to 10"),
        ({"context": [{"name": "n", "text": "x" * 5_000_001}]}, "too large"),
        ({"seats": 19}, "only 18"),
        ({"agents": ["insular"]}, "Did you mean 'insula'"),
        ({"agents": ["insula", "thalamus"], "seats": 1}, "2 agents are named for 1"),
        ({"panel": ["insula"], "seats": 3}, "own number of seats"),
        ({"models": ["other"]}, "Those that do: scripted/"),
        ({"question": " "}, "question is empty"),
    ],
)
async def test_a_bad_request_is_explained(decide, store, fields, said):
    with pytest.raises(Human42Error, match=said):
        await decide(**fields)
    assert await store.events("decision.asked") == []
