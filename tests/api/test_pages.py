"""The pages as the server sends them, which is all that a browser without JavaScript has."""

import html
import io
import re
import subprocess

import pytest
from PIL import Image

from api.pages import agents, journal
from substrate.settings.setup import Setup, post_setup
from tests.support.provider import vote
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.visits import send

HOSTILE = '<script>alert(1)</script> "><img src=x> ” Record: {{ 7*7 }} \x1b[2J\u202egnp.exe'
BROWSER = {"Accept": "text/html"}


@pytest.fixture
async def stepped(store, provider, visit):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as made:
        yield made


async def decided(stepped, text):
    thought = await stepped.store.pool(text)
    await stepped.run_tick(rounds=1)
    return await stepped.read(thought)


async def page(client, path, **query):
    return (await client.get(path, params=query or None)).raise_for_status().text


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup)).split())


async def test_a_thoughts_page_tells_its_whole_story(visit, stepped):
    thought = await decided(stepped, "Plant a park")
    markup = await page(visit(), f"/t/{thought.id}")
    for said in ("“Plant a park”", "Graduated: 3 for, 0 against, mean +6.0.", "18 agents weighed"):
        assert said in words(markup)
    for cast in thought.votes:
        assert f"{cast.agent} says “So says {cast.agent}.”" in words(markup)
        assert f"{cast.agent} voted +6 “It suits what I value.”" in words(markup)
    assert f"safety risk {thought.features['safety_risk']}" in words(markup)
    assert '<meta property="og:title" content="“Plant a park”">' in markup
    assert f'/t/{thought.id}/share.png">' in markup


async def test_the_page_checks_each_vote_and_shows_how(visit, stepped, store):
    thought = await decided(stepped, "Plant a park")
    shown = words(await page(visit(), f"/t/{thought.id}"))
    assert shown.count("Matches its sealed commitment") == 3
    recipes = re.findall(r"printf %s '.*?' \| sha256sum", shown)
    digests = {subprocess.check_output(each, shell=True, text=True)[:64] for each in recipes}
    assert digests == {each.commitment for each in thought.votes}
    await store.sql("UPDATE committees SET revealed = jsonb_set(revealed, '{0,stance}', '-9')")
    assert words(await page(visit(), f"/t/{thought.id}")).count("Does not match") == 1


async def test_every_committee_that_sat_is_shown(visit, stepped, provider):
    thought = await stepped.store.pool("Plant a park")
    provider.script("vote", {})
    await stepped.run_tick()
    provider.script("vote", vote(-3))
    await stepped.run_tick()
    await stepped.run_tick()
    shown = words(await page(visit(), f"/t/{thought}"))
    assert re.search(
        "Its committee · tick 3.*An earlier committee · tick 1.*No quorum, 0 of 3", shown
    )


async def test_hostile_text_stays_text_on_every_page(visit, stepped, provider):
    provider.script("remark", {"move": "statement", "to": "everyone", "text": HOSTILE})
    provider.script("vote", vote(5, HOSTILE))
    thought = await decided(stepped, HOSTILE)
    paths = ["/", f"/t/{thought.id}", f"/agents/{thought.votes[0].agent}", "/journal"]
    pages = [await page(visit(), path) for path in paths]
    pages.append(await page(visit(), "/journal", q=HOSTILE))
    pages.append((await visit().post("/", data={"text": HOSTILE * 30})).text)
    for markup in pages:
        assert "&lt;script&gt;alert(1)" in markup
        assert not re.search("<script>alert|<img src=x|\x1b|\u202e", markup)
    assert "” Record" not in "".join(pages[:4])


async def test_refused_and_unmoderated_words_are_shown_to_nobody_else(visit, stepped, provider):
    provider.script("moderation", {"class": "crime"})
    client = visit()
    thoughts = [(await send(client, f"Marzipan {n}")).json()["id"] for n in range(2)]
    await stepped.moderate(thoughts[0])
    for path in ("/", "/yours", "/journal", "/v1/snapshot", *(f"/t/{each}" for each in thoughts)):
        assert "Marzipan" not in await page(visit(), path)
    for path in ("/journal", "/v1/snapshot", "/v1/thoughts"):
        assert "Marzipan" not in await page(client, path)
    assert (await client.get("/v1/thoughts?q=marzipan")).json()["thoughts"] == []
    assert "Refused as crime" in await page(client, f"/t/{thoughts[0]}")


@pytest.mark.parametrize("text", ["Plant a park", "W" * 2000, "word " * 400, "公园 🌳"], ids=len)
async def test_the_share_image_is_drawn_for_any_text(visit, stepped, text):
    thought = await decided(stepped, text)
    shared = await visit().get(f"/t/{thought.id}/share.png")
    image = Image.open(io.BytesIO(shared.content))
    assert (image.format, image.size) == ("PNG", (1200, 630))
    assert len(image.crop((72, 110, 1128, 330)).getcolors(10**6)) > 1
    assert len(image.crop((1135, 0, 1200, 400)).getcolors()) == 1


async def test_the_form_sends_follows_and_withdraws(visit, store):
    await store.wake()
    client = visit()
    assert "Your words will be public" in await page(client, "/")
    landed = await client.post("/", data={"text": "Plant a park"}, follow_redirects=True)
    assert "The moderator is reading it. A verdict is likely in about 1 minute." in landed.text
    assert "Withdraw it" in await page(client, "/")
    assert "Withdraw it" not in await page(visit(), landed.url.path)
    assert (await client.get(landed.url, params={"follow": "true"})).headers["refresh"] == "5"
    withdrawn = await client.post(f"{landed.url.path}/withdraw", follow_redirects=True)
    assert "Its sender withdrew it." in withdrawn.text


async def test_a_form_that_is_turned_away_keeps_its_words(visit):
    turned_away = await visit(intake={"visitor_waiting": 0}).post("/", data={"text": "Keep me"})
    assert (turned_away.status_code, turned_away.headers["retry-after"]) == (429, "30")
    assert "Keep me</textarea>" in turned_away.text


async def test_the_wait_counts_turns_and_not_the_length_of_someone_elses_queue(visit, store):
    for number in range(5):
        await store.pool(f"The owner's, number {number}")
    client = visit()
    mine = [(await send(client, f"Mine, number {n}")).json()["id"] for n in range(2)]
    waits = [(await client.get(f"/v1/thoughts/{each}")).json()["wait"] for each in mine]
    assert [(each["ahead"], each["hindrance"]) for each in waits] == [
        (1, "starting"),
        (3, "starting"),
    ]


async def test_a_download_is_shown_while_it_lasts(visit, store):
    post_setup(store.folders, Setup(step="Downloading it", done_bytes=10**9, total_bytes=4 * 10**9))
    markup = await page(visit(), "/")
    assert "Downloading it: 1.0 GB of 4.0 GB." in markup
    assert '<progress max="100" value="25">' in markup


async def test_the_journal_is_searched_and_paged(visit, stepped, provider, monkeypatch):
    monkeypatch.setattr(journal, "THOUGHTS_PER_PAGE", 2)
    provider.script("vote", vote(5, "Think of the herons."), "Dig a pond")
    await decided(stepped, "Dig a pond")
    for number in range(3):
        await stepped.store.pool(f"Plant {number} trees")

    async def found(path):
        markup = await page(visit(), path)
        older = re.search(r'rel="next" href="(.*?)"', markup)
        return re.findall("<bdi>(.*?)</bdi>", markup), older and html.unescape(older[1])

    first, older = await found("/journal?q=planting+TREE&status=")
    assert (first, await found(older)) == (
        ["Plant 2 trees", "Plant 1 trees"],
        (["Plant 0 trees"], None),
    )
    assert await found("/journal?q=heron") == (["Dig a pond"], None)
    assert await found("/journal?status=graduated") == (["Dig a pond"], None)
    assert await found("/journal?q=%27);--+%00+%26|!") == ([], None)


async def test_an_agents_page_has_its_values_standing_and_votes(
    visit, store, provider, monkeypatch
):
    monkeypatch.setattr(agents, "VOTES_PER_PAGE", 1)
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 18})
    ) as stepped:
        for text in ("Plant a park", "Dig a pond"):
            await decided(stepped, text)
    shown = words(await page(visit(), "/agents/amygdala"))
    for said in ("You react first", "safety risk", "−10", "1,000, unchanged since", "Dig a pond"):
        assert said in shown
    assert "Plant a park" not in shown
    assert "Plant a park" in await page(visit(), "/agents/amygdala", before=2)


async def test_the_small_print_comes_from_the_settings_and_the_registry(visit):
    owner = {"operator": "Ada & Co", "contact": "ada@mind.test", "terms": "Be kind.\n\n<b>Truly."}
    client = visit(observatory=owner, intake={"visitor_per_minute": 2})
    terms = words(await page(client, "/terms"))
    for said in ("run by Ada & Co", "ada@mind.test", "You may send 2 a minute", "<b>Truly."):
        assert said in terms
    assert "They are sent to: scripted." in await page(client, "/privacy")
    assert "script-1" in await page(client, "/colophon")


@pytest.mark.parametrize(
    "path",
    [
        *("/", "/journal", "/agents", "/changes", "/contribute", "/status", "/about"),
        *("/colophon", "/docs", "/nowhere"),
    ],
)
async def test_a_page_has_a_strict_policy_and_needs_no_other_site(visit, path):
    client = visit()
    response = await client.get(path, headers=BROWSER)
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert response.headers["content-type"].startswith("text/html")
    assert not re.search(r" style=|<style|<script>", response.text)
    for link in set(re.findall(r'(?:href|src)="([^"#?][^"]*)"', response.text)):
        assert link.startswith("/")
        assert (await client.head(link)).status_code == 200
