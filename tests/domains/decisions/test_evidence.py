"""Long contexts are searched, quotations are checked, and both stay as private as the files."""

import html
import re
from itertools import product

import numpy as np
import pytest

from api.pages.report import markdown_report
from contract.decisions import DecisionView
from contract.errors import InvalidRequest, NotFound
from contract.evidence import NewDocument, ToolUse
from contract.wording import decision_wording
from domains.decisions import service as decisions
from domains.decisions.findings import Findings
from domains.decisions.outcomes import read_track_record, record_outcome
from domains.decisions.queries import read_decision
from domains.privacy import service as privacy
from domains.thoughts.memory import remember
from substrate.db.log import appending
from substrate.settings.folders import OWNER_SECRET
from tests.support.console import Console, csrf_in, words
from tests.support.documents import filler, pdf
from tests.support.provider import completion, odds, scores
from tests.support.stepped_world import stepped_world
from tests.support.store import SITE, scripted_settings
from tests.support.visits import visiting

OPTIONS = ["Mill Lane", "Dock Road"]
LEASE = {
    "name": "lease.md",
    "text": "Terms\n\nDock Road floods <b>every</b> spring.\nMill Lane has a lift.",
}


@pytest.fixture
async def stepped(store, provider):
    settings = scripted_settings(provider.url, committee={"seats": 3, "rounds": 1})
    async with stepped_world(store, settings) as stepped:
        yield stepped


def quoting(*quotes):
    def reply(call):
        letters = {
            option: letter for letter, option in re.findall(r'Option (\w): "(.*)"', call.prompt)
        }
        listed = [
            {"text": text, "option": letters[option], "side": side} for text, option, side in quotes
        ]
        return scores(call, lambda option: 8 * (option == "Mill Lane")) | {"quotes": listed}

    return reply


@pytest.mark.parametrize("capabilities", [[], ["logprobs"]])
async def test_one_sentence_in_a_long_context_reaches_every_seat_by_its_meaning(
    store, provider, encoder, capabilities
):
    deciding = "Our chief executive cannot walk, and relies on an elevator."
    provider.script("prose", completion(" it is simple."))
    provider.script("odds", odds(Mill=-0.02, Dock=-5))
    text = f"{filler(14_000)}{deciding}\n{filler(4000)}"
    settings = scripted_settings(
        provider.url, model={"capabilities": capabilities, "context_tokens": 4096}
    )
    async with stepped_world(store, settings) as stepped:
        decided = await stepped.decide(
            "Which site suits a wheelchair user?",
            options=OPTIONS,
            context=[{"name": "log", "text": text}],
            seats=3,
        )
    (use,) = decided["context"]
    assert any(deciding in text[start:end] for start, end in use["extents"])
    assert use["charactersRead"] < len(text) / 3
    assert "All of it was searched" in decided["notes"][0]
    assert decided["votes"]
    assert all(deciding in call.prompt for call in provider.calls)


async def test_the_most_files_and_characters_are_taken_and_searched_by_their_words(
    stepped, provider, monkeypatch
):
    # Embedding this much takes minutes, and the benchmark measures it.
    monkeypatch.setattr("substrate.encoder.embedder.is_filled", lambda folder: False)
    context = [{"name": f"log-{n}.md", "text": filler(4000)[:4990]} for n in range(1000)]
    context[777]["text"] += "\nThe cellar of Dock Road floods."
    decided = await stepped.decide("Which site is dry?", options=OPTIONS, context=context)
    assert sum(use["characters"] for use in decided["context"]) > 4_500_000
    assert all("Dock Road floods" in call.prompt for call in provider.calls)
    assert markdown_report(DecisionView.model_validate(decided)).count("log-") <= 12


async def test_a_quotation_gets_its_place_and_an_invented_one_costs_its_seat_weight(
    stepped, provider
):
    floods = ("dock road floods <b>every</b> spring", "Dock Road", "against")
    harmless = [("Which site is best", "Mill Lane", "for"), ("Yes", "Mill Lane", "for")]
    provider.script("scores", quoting(floods, *harmless))
    honest = await stepped.decide("Which site is best?", options=OPTIONS, context=[LEASE])
    (cited,) = honest["evidence"]
    assert (cited["name"], cited["place"], cited["side"], len(cited["agents"])) == (
        "lease.md",
        "line 3",
        "against",
        3,
    )
    assert cited["text"] == "Dock Road floods <b>every</b> spring"
    assert honest["notes"] == []

    liar = honest["seats"][0]["agent"]
    lying = quoting(("Mill Lane is free of rent", "Mill Lane", "for"))
    provider.script("scores", lambda call: (lying if call.agent == liar else quoting(floods))(call))
    doubted = await stepped.decide("Which site is best?", options=OPTIONS, context=[LEASE])
    assert [vote.get("invented") for vote in doubted["votes"]] == [1, None, None]
    assert "free of rent" not in str(doubted)
    assert doubted["confidenceMilli"] < honest["confidenceMilli"]
    assert doubted["notes"] == [decision_wording.invented(liar, 1)]


async def test_evidence_leads_to_its_source_and_is_never_published(stepped, store, provider):
    provider.script("scores", quoting(("Mill Lane has a lift", "Mill Lane", "for")))
    provider.script("tool", {"tool": "calculate", "arguments": '{"python": "6 * 7777"}'})
    decided = await stepped.decide("Which site?", options=OPTIONS, context=[LEASE])
    await decisions.publish(store.owner, decided["id"], SITE, words=True)
    owner = (await Console.by_link(store, visiting(store))).client
    page = await owner.get(f"/d/{decided['id']}")
    source = html.unescape(re.search(r'href="(/d/\w+/sources/[^"]+)"', page.text)[1])
    shown = (await owner.get(source)).text
    assert '<mark id="cited">Mill Lane has a lift</mark>' in shown
    assert "&lt;b&gt;every" in shown
    assert f"{source})" in (await owner.get(f"/d/{decided['id']}/report.md")).text
    assert (
        "<mark>Mill Lane has a lift</mark>"
        in (await owner.get(f"/d/{decided['id']}/report.html")).text
    )

    anyone = visiting(store)
    assert (await anyone.get(source)).status_code == 404
    paths = ("/d/{}", "/d/{}/report.md", "/d/{}/report.html", "/v1/decisions/{}")
    public = [
        (await anyone.get(path.format(decided["id"]))).raise_for_status().text for path in paths
    ]
    public += map(str, await store.sql("SELECT * FROM published_acts, published_questions", "api"))
    public += map(str, await store.events())
    assert "46662" in page.text
    assert not re.search("has a lift|lease.md|46662", "".join(public))


async def test_files_come_by_the_console_and_the_api_and_a_bad_one_costs_nothing(stepped, store):
    console = await Console.by_link(store, visiting(store))
    form = {
        "question": "Which site?",
        "once": "once",
        "csrf": csrf_in(await console.client.get("/owner")),
    }

    def send(*files):
        return console.client.post(
            "/owner/ask", data=form, files=[("files", each) for each in files]
        )

    refused = await send(("lease.pdf", pdf(["Rent"], encrypted=True)))
    assert (refused.status_code, "'lease.pdf' is encrypted" in words(refused)) == (400, True)
    assert "Which site?</textarea>" in refused.text
    assert await store.events("decision.asked") == []
    sent = [await send(("lease.pdf", pdf(["Rent is 900."])), ("a.txt", b"Hello")) for _ in range(2)]
    assert sent[0].headers["location"] == sent[1].headers["location"]

    token = {"Authorization": f"Bearer {store.folders.secret(OWNER_SECRET)}"}
    body = {
        "question": "Which?",
        "context": [NewDocument.of_file("b.pdf", pdf(["Rent is 800."])).wire()],
    }
    assert (
        await visiting(store).post("/v1/decisions", json=body, headers=token)
    ).status_code == 202
    stored = [
        each["text"]
        for (documents,) in await store.sql("SELECT documents FROM contexts")
        for each in documents
    ]
    assert sorted(stored) == ["Hello", "Rent is 800.", "Rent is 900."]


async def test_a_folder_from_a_browser_follows_the_rules_for_folders(stepped, store):
    console = await Console.by_link(store, visiting(store))
    form = {"question": "Which site?", "csrf": csrf_in(await console.client.get("/owner"))}

    def send(**files):
        parts = [("folder", each) for each in files.items()]
        return console.client.post("/owner/ask", data=form, files=parts)

    for name in ("app/../../a.txt", "/tmp/a.txt", "a.txt"):
        assert "is no path of a file in a folder" in words(await send(**{name: b"Hello"}))
    names = ("src/main.py", "build/out.txt", ".env", ".git/config")
    await send(**{f"app/{name}": b"x = 1" for name in names}, **{"app/.gitignore": b"build/"})
    ((documents,),) = await store.sql("SELECT documents FROM contexts")
    assert [each["name"] for each in documents] == ["app/.gitignore", "app/src/main.py"]


async def test_one_follow_up_to_two_decisions_is_two_outcomes_and_keeps_what_was_piped(
    stepped, store, provider
):
    provider.script("scores", quoting())
    piped = [{"name": "standard input", "text": "A log."}]
    for question in ("Which site is cheaper?", "Which site is nearer?"):
        first = await stepped.decide(question, options=OPTIONS, context=piped)
        then = await stepped.decide("What if it rains?", follows=first["id"], context=piped)
        assert len(then["context"]) == 2
        await record_outcome(store.owner, then["id"], "Mill Lane")
    async with store.owner.snapshot() as connection:
        assert (await read_track_record(connection, stepped.broker.models)).outcomes == 2


def test_equal_results_are_pooled_as_one_only_if_they_are_the_same_finding():
    uses = [
        (seat, ToolUse(agent="a", tool=tool, arguments=arguments, result="True"))
        for seat, (tool, arguments) in enumerate(product(("calculate", "search"), ("1<2", "3<4")))
    ]
    assert [use.tool for use in Findings(uses).fitted(1000)] == ["calculate", "calculate", "search"]


async def test_a_follow_up_keeps_the_files_and_the_committee_and_is_redacted_with_them(
    stepped, store, provider
):
    first = await stepped.decide("Which site?", options=OPTIONS, context=[LEASE], seats=4)
    provider.calls.clear()
    budget = {"name": "budget.md", "text": "It is now 2,000."}
    then = await stepped.decide(
        "What if the budget doubles?", follows=first["id"].upper(), context=[budget]
    )
    assert {s["agent"] for s in then["seats"]} == {s["agent"] for s in first["seats"]}
    assert (then["options"], then["follows"], len(then["context"])) == (OPTIONS, first["id"], 2)
    for call in (call for call in provider.calls if call.purpose == "scores"):
        assert all(part in call.prompt for part in ("has a lift", "now 2,000", '"Which site?"'))
    last = await stepped.decide("And if it halves?", follows=then["id"])

    done = await privacy.redact(store.owner, store.folders, first["id"])
    assert done.follow_ups == (then["id"], last["id"])
    left = await store.sql(
        "SELECT (SELECT count(*) FROM contexts), string_agg(request, '') FROM calls"
    )
    assert tuple(left[0]) == (0, "")
    with pytest.raises(NotFound, match="redacted"):
        await stepped.decide("Again?", follows=first["id"])


async def test_words_that_may_quote_a_tool_or_an_earlier_question_are_not_published_unasked(
    stepped, store, provider
):
    plain = await stepped.decide("Which site?", options=OPTIONS)
    following = await stepped.decide("And now?", follows=plain["id"])
    provider.script("tool", {"tool": "calculate", "arguments": '{"python": "6 * 7"}'})
    with_tools = await stepped.decide("Which site?", options=OPTIONS, tools=True)
    published = [
        await decisions.publish(store.owner, each["id"], SITE)
        for each in (plain, following, with_tools)
    ]
    assert [each.words_published for each in published] == [True, False, False]


async def test_an_outcome_changes_the_weight_of_a_models_votes_and_counts_once(
    stepped, store, provider
):
    async def record():
        async with store.owner.snapshot() as connection:
            return await read_track_record(connection, stepped.broker.models)

    provider.script("scores", quoting())
    first, again = [await stepped.decide("Which site?", options=OPTIONS) for _ in range(2)]
    with pytest.raises(InvalidRequest, match="not one of its options"):
        await record_outcome(store.owner, first["id"], "Elm Street")
    await record_outcome(store.owner, again["id"], "Mill Lane")
    assert (await record()).accuracy_milli == {"scripted/script-1": (850 * 20 + 1000) // 21}
    await record_outcome(store.owner, first["id"], " dock ROAD")
    known = await record()
    assert (known.outcomes, known.right, known.stated_milli) == (1, 0, first["confidenceMilli"])
    assert known.accuracy_milli == {"scripted/script-1": 850 * 20 // 21}
    assert (await stepped.decide("Which site?", options=OPTIONS))["confidenceMilli"] < first[
        "confidenceMilli"
    ]
    async with store.owner.snapshot() as connection:
        view = await read_decision(connection, first["id"], SITE)
    assert (view.outcome.unquoted, view.confidence_milli) == ("Dock Road", first["confidenceMilli"])


async def test_only_a_public_thought_is_remembered(store):
    await store.found()
    hidden, public = await store.submit("Not yet moderated"), await store.pool("Plant a park")
    async with appending(store.broker) as log:
        for thought in (hidden, public, public):
            await remember(log, thought, np.ones(384, np.int8))
    assert [row.thought for row in await store.sql("SELECT thought FROM memories")] == [public]
