"""What a sender is shown of their own thoughts, and how anyone finds or shares one."""

import io
import re

import pytest
from PIL import Image, ImageChops

from contract.wording import thought_wording
from tests.support.console import words
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.visits import sent


@pytest.fixture
async def room(store, provider, visit):
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as made:
        yield made


async def test_each_thought_keeps_its_card_and_its_words_until_its_end_is_seen(
    visit, room, provider
):
    provider.script("moderation", {"class": "crime"}, "Steal a glance")
    client = visit(intake={"visitor_waiting": 9})
    await room.moderate(refused := await sent(client, "Steal a glance"))
    await client.delete(f"/v1/thoughts/{await sent(client, 'Second thoughts')}")
    for number in range(4):
        await sent(client, f"Later, number {number}")
    cards = words(await client.get("/yours"))
    assert re.search("number 3.*Second thoughts.*withdrew it.*Steal a glance.*as crime", cards)
    assert "Steal a glance</textarea>" in (await client.get(f"/?reword={refused}")).text
    assert "Steal a glance" not in (await visit().get(f"/?reword={refused}")).text
    await client.post(f"/t/{refused}/dismiss")
    assert "Steal a glance" not in words(await client.get("/yours"))


async def test_words_that_the_mind_already_had_are_said_to_be_joined(visit, room, store):
    first, second = visit(), visit("192.0.2.2")
    thought = await store.admit(await sent(first, "Plant a park"))
    await sent(second, "plant a  park")
    assert thought_wording.JOINED in words(await second.get(f"/t/{thought}"))
    assert thought_wording.JOINED_BY_OTHERS in words(await first.get(f"/t/{thought}"))


@pytest.mark.parametrize(
    ("asked", "best"),
    [
        ("Put a fountain in the park", "Put a fountain in the park"),
        ("fount", "Put a fountain in the park"),
        ("公园", "在公园里种树"),
        ("Plant trees - lawns are dull", "Plant trees - lawns are dull"),
    ],
)
async def test_the_journal_puts_the_best_match_first(visit, store, asked, best):
    await store.pool(best)
    for number in range(21):
        await store.pool(
            f"The park, put simply, could do with fountain number {number} and a bench"
        )
    found = await visit().get("/journal", params={"q": asked})
    assert re.search("<bdi>(.*?)</bdi>", found.text)[1] == best


@pytest.mark.parametrize("pair", ["🌳🔥", "园树", "عش", "שם", ("का", "की")], ids=ascii)
async def test_the_share_picture_draws_each_letter_as_itself(visit, store, pair):
    pictures = []
    for letter in pair:
        shared = await visit().get(f"/t/{await store.pool(letter * 5)}/share.png")
        pictures.append(Image.open(io.BytesIO(shared.content)).crop((0, 110, 1200, 330)))
    assert ImageChops.difference(*pictures).getbbox()


async def test_no_cache_may_keep_a_share_picture_for_a_minute(visit, room, store):
    thought = await store.pool("Plant a park")
    await room.run_tick()
    kept = (await visit().get(f"/t/{thought}/share.png")).headers["cache-control"]
    assert int(re.search(r"max-age=(\d+)", kept)[1]) < 60


@pytest.mark.parametrize("prefix", ["", "/mind"], ids=["stripped", "left on"])
async def test_a_site_under_a_path_keeps_its_links_and_cookies_there(visit, prefix):
    client = visit(observatory={"public_url": "http://mind.test/mind"})
    for path in ("/", "/journal", "/agents", "/docs", "/nowhere"):
        page = await client.get(prefix + path, headers={"Accept": "text/html"})
        links = re.findall(r'(?:href|src|action)="(/[^"]*)"', page.text)
        assert {link[:6] for link in links} == {"/mind/"}, path
    posted = await client.post(f"{prefix}/", data={"text": "Plant a park"})
    assert posted.headers["location"].startswith("/mind/t/")
    assert "Path=/mind" in posted.headers["set-cookie"]
    assert (await client.get(f"{prefix}/journal/")).headers["location"] == "/mind/journal"
    assert (await client.get(f"{prefix}/static/site.css")).status_code == 200
