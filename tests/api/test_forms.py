"""Each form is acted on once, and comes back whole if it is refused."""

import asyncio
import html
import re
from importlib.resources import files

import pytest

from tests.support.console import BROWSER, Console, words
from tests.support.market import hidden_in


@pytest.fixture
async def console(visit, store):
    return await Console.by_link(store, visit())


def test_no_template_has_a_form_of_its_own_that_posts():
    templates = files("api").joinpath("templates").rglob("*.html")
    assert [each.name for each in templates if 'method="post"' in each.read_text()] == [
        "forms.html"
    ]


@pytest.mark.parametrize(
    ("page", "action", "fields", "event"),
    [
        ("/", "/", {"text": "Plant a park"}, "thought.injected"),
        ("/owner", "/owner/ask", {"question": "Move?"}, "decision.asked"),
        ("/owner", "/owner/pause", {"for": "1h"}, "mind.paused"),
        ("/owner", "/owner/sign-out", {}, "owner.signedOut"),
    ],
)
async def test_a_form_sent_twice_gets_its_first_answer(console, store, page, action, fields, event):
    client = console.client
    form = hidden_in(await client.get(page), action) | fields
    answers = await asyncio.gather(*(client.post(action, data=form) for _ in range(2)))
    answers.append(await client.post(action, data=form))
    assert {(a.status_code, a.headers["location"]) for a in answers} == {
        (303, answers[0].headers["location"])
    }
    assert len(await store.events(event, "thought.joined")) == 1


@pytest.mark.parametrize("notes", ["n" * 35_000, "語" * 4050, "語" * 400_000], ids=len)
async def test_notes_within_the_documented_limit_are_taken(console, notes):
    assert (await console.press("/ask", question="Move?", notes=notes)).url.path.startswith("/d/")


async def test_a_proxys_own_password_does_not_lower_the_owners_limit(console):
    console.client.auth = ("owner", "the proxy's password")
    asked = await console.press("/ask", question="Move?", notes="n" * 600_000)
    assert asked.url.path.startswith("/d/")


@pytest.mark.parametrize(
    ("typed", "at_fault"),
    [
        ({"options": "Only one"}, {"options"}),
        ({"options": "Tea\ntea"}, {"options"}),
        ({"options": "\n".join("abcdefghijk")}, {"options"}),
        ({"question": "q" * 2001, "notes": "n" * 5_000_001}, {"question", "notes"}),
    ],
    ids=["one", "twice", "eleven", "long"],
)
async def test_each_error_is_beside_its_field_and_nothing_is_lost(console, typed, at_fault):
    typed = {"question": "Move?", "options": "A\nB", "notes": "\n</textarea> & more"} | typed
    refused = await console.press("/ask", **typed)
    assert refused.status_code in (400, 413)
    assert set(re.findall(r'id="problem-(\w+)"', refused.text)) == at_fault
    boxes = re.findall(r'<textarea[^>]* name="(\w+)"[^>]*>\n(.*?)</textarea>', refused.text, re.S)
    assert {name: html.unescape(value) for name, value in boxes} == typed


async def test_a_contribution_that_is_refused_keeps_its_sign_off(visit):
    form = {"file": "not an agent", "name": "A reader", "sign_off": "yes"}
    refused = await visit().post("/contribute", data=form)
    assert re.search(r'name="sign_off"[^>]* checked', refused.text)


async def test_words_that_were_typed_before_a_session_ended_are_given_back(console, store):
    form = hidden_in(await console.client.get("/owner"), "/owner/ask") | {"question": "Move?"}
    await store.sql("DELETE FROM passes")
    refused = await console.client.post("/owner/ask", data=form, headers=BROWSER)
    assert (refused.status_code, "Move?" in words(refused)) == (401, True)
