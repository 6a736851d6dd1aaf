import asyncio

import pytest

from domains.thoughts.visitors import forget_old_addresses
from tests.support.visits import failure, send

ONE_VISITOR = {"visitors_per_address": 1}


@pytest.mark.parametrize(
    ("limits", "accepted", "others_too"),
    [
        ({}, 3, False),
        ({"visitor_waiting": 99}, 6, False),
        ({"all_visitors_per_hour": 2}, 2, True),
        ({"awaiting_moderation": 1}, 1, True),
    ],
)
async def test_visitors_are_limited_exactly_and_the_owner_is_not(
    visit, store, limits, accepted, others_too
):
    client = visit(intake=limits)
    await send(client, "The one that brings a token")
    sent = await asyncio.gather(*(send(client, f"Thought {number}") for number in range(9)))
    refused = [each for each in sent if each.status_code != 202]
    assert len(refused) == 10 - accepted
    assert {failure(each) for each in refused} == {(429, "rate_limited")}
    assert all(int(each.headers["Retry-After"]) > 0 for each in refused)
    other = await send(visit("192.0.2.2", intake=limits), "Another visitor's")
    assert other.status_code == (429 if others_too else 202)
    assert await store.submit("The owner's")


async def test_a_class_of_thirty_can_take_part_and_dropping_tokens_has_an_end(visit):
    pupils = [visit() for _ in range(30)]
    for turn in range(2):
        sent = [await send(pupil, f"Thought {turn} of {n}") for n, pupil in enumerate(pupils)]
        assert {each.status_code for each in sent} == {202}
    tokenless = [await send(visit(), f"With no token, {n}") for n in range(11)]
    assert [each.status_code for each in tokenless] == [202] * 10 + [429]


async def test_an_ipv6_household_is_one_address(visit):
    addresses = [f"2001:db8::{n}" for n in range(1, 5)] + ["2001:db8:0:1::1"]
    sent = [await send(visit(each, intake=ONE_VISITOR), f"From {each}") for each in addresses]
    assert [each.status_code for each in sent] == [202, 202, 202, 429, 202]


async def test_one_address_cannot_hold_every_connection(visit):
    client = visit(observatory={"connections_per_address": 2})
    read = await asyncio.gather(*(client.get("/v1/status") for _ in range(5)))
    assert sorted(each.status_code for each in read) == [200, 200, 429, 429, 429]
    assert (await client.get("/v1/status")).status_code == 200


async def test_an_address_is_never_stored_and_its_digest_is_purged(visit, store):
    await send(visit("192.0.2.77"), "Plant a park")
    for table in ("receipts", "events", "thoughts"):
        assert "192.0.2.77" not in repr(await store.sql(f"TABLE {table}"))
    for age_days, kept in ((29, 1), (31, 0)):
        await store.sql(f"UPDATE receipts SET received_at = now() - interval '{age_days} days'")
        async with store.api.transaction() as connection:
            await forget_old_addresses(connection)
        assert len(await store.sql("SELECT 1 FROM receipts WHERE address IS NOT NULL")) == kept


async def test_a_token_is_signed_opaque_and_given_only_for_sending(visit):
    client = visit()
    assert "set-cookie" not in (await client.get("/")).headers
    cookie = (await send(client, "Plant a park")).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    secure = visit(observatory={"public_url": "https://mind.test"})
    assert "Secure" in (await send(secure, "Plant two")).headers["set-cookie"]


async def test_a_token_carries_its_limit_to_another_address(visit):
    home, away = visit(), visit("192.0.2.2")
    for number in range(3):
        await send(home, f"Thought {number}")
    assert (await send(away, "A stranger's")).status_code == 202
    away.cookies = home.cookies
    assert failure(await send(away, "One more")) == (429, "rate_limited")


async def test_many_tokens_at_one_address_share_a_wider_limit(visit):
    clients = [visit(intake={"visitors_per_address": 2}) for _ in range(3)]
    sent = [await send(c, f"Thought {n} of {id(c)}") for n in range(3) for c in clients]
    assert [each.status_code for each in sent] == [202] * 6 + [429] * 3
    assert "One network" in sent[-1].json()["error"]["message"]


@pytest.mark.parametrize(("proxies", "accepted"), [([], 3), (["192.0.2.0/24"], 5)])
async def test_a_forwarded_address_counts_only_from_a_trusted_proxy(visit, proxies, accepted):
    sent = [
        await send(
            visit(observatory={"trusted_proxies": proxies}, intake=ONE_VISITOR),
            f"Thought {number}",
            headers={"X-Forwarded-For": f"203.0.113.9, {forwarded}"},
        )
        for number, forwarded in enumerate(["198.51.100.1", "198.51.100.2", "::1", "a:b:zz", "x"])
    ]
    assert [each.status_code for each in sent].count(202) == accepted


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 303),
        ({"Origin": "http://mind.test"}, 303),
    ],
)
async def test_another_site_cannot_send_in_a_visitors_name(visit, headers, status):
    sent = await visit().post("/", data={"text": "Plant a park"}, headers=headers)
    assert sent.status_code == status
