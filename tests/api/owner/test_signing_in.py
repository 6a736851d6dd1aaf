"""Signing in to the console through an identity provider."""

import json
import time
from base64 import urlsafe_b64encode

import httpx2
import pytest
from joserfc.jwk import OctKey

from domains.operations.owner_sessions import sign_in_link
from substrate.settings.folders import OWNER_SECRET
from tests.support.console import BROWSER, Console, words
from tests.support.identity import CLIENT, IdentityProvider, rsa_key, signer
from tests.support.visits import send


@pytest.fixture
def idp():
    with IdentityProvider() as provider:
        yield provider


@pytest.fixture
def browser(visit, store, idp):
    return lambda **changed: visit(
        identity=idp.settings(store.folders.home, **changed),
        observatory={"public_url": "http://mind.test"},
    )


async def to_the_provider(client, path="/owner"):
    """Returns the address that the provider sends the browser back to."""
    at_door = await client.get(path, headers=BROWSER)
    leaving = await client.get(at_door.headers["location"])
    async with httpx2.AsyncClient(trust_env=False) as web:
        return (await web.get(leaving.headers["location"])).headers["location"]


async def sign_in(client, path="/owner"):
    back = await to_the_provider(client, path)
    return await client.get(back, headers=BROWSER, follow_redirects=True)


async def is_in(client):
    return (await client.get("/owner")).status_code == 200


def unsigned(claims):
    parts = ({"alg": "none", "kid": "current"}, claims)
    return "".join(
        urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") + "." for p in parts
    )


async def test_only_the_owner_with_a_second_factor_and_a_sound_token_gets_in(browser, idp, store):
    client, signature = browser(), "does not bear the provider's signature"
    published = OctKey.import_key(idp.key.as_dict()["n"], {"kid": "current"})
    for changed, sign, status, said in [
        ({"sub": "auth0|other"}, None, 403, "You are 'auth0|other', who is not"),
        ({"sub": None}, None, 401, "subject is wrong"),
        ({"amr": None}, None, 401, "no second factor"),
        ({"amr": ["pwd"]}, None, 401, "no second factor"),
        ({"amr": "no-mfa"}, None, 401, "no second factor"),
        ({"iss": idp.url}, None, 401, "issuer is wrong"),
        ({"aud": "another-site"}, None, 401, "audience is wrong"),
        ({"aud": [CLIENT, "another-site"], "azp": "another-site"}, None, 401, "audience is wrong"),
        ({"aud": [CLIENT, "another-site"]}, None, 401, "audience is wrong"),
        ({"nonce": "of-another-sign-in"}, None, 401, "nonce is wrong"),
        ({"exp": int(time.time()) - 600}, None, 401, "time is wrong"),
        ({"exp": None}, None, 401, "time is wrong"),
        ({}, signer(rsa_key("forged", "current")), 401, signature),
        ({}, signer(rsa_key("next")), 401, signature),
        ({}, signer(published, "HS256"), 401, signature),
        ({}, unsigned, 401, signature),
        ({}, lambda claims: "not a token", 401, signature),
    ]:
        idp.changed, idp.sign = changed, sign
        refused = await sign_in(client)
        assert (refused.status_code, said in words(refused)) == (status, True), (changed, said)
        assert not await is_in(client)
    assert await store.events("owner.signedIn") == []

    idp.changed, idp.sign = {}, None
    landed = await sign_in(client, "/owner/spend")
    assert (landed.status_code, landed.url.path) == (200, "/owner/spend")
    assert [each.payload for each in await store.events("owner.signedIn")] == [{"method": "oidc"}]


async def test_an_answer_is_good_once_and_only_in_the_browser_that_asked(browser, idp, monkeypatch):
    own, other = browser(), browser()
    back = await to_the_provider(own)
    assert "began no sign-in" in words(await other.get(back, headers=BROWSER))
    await to_the_provider(other)
    assert "not to the sign-in that this browser began" in words(await other.get(back))
    attempt = dict(own.cookies)
    assert (await own.get(back)).status_code == 303
    other.cookies = attempt
    assert "would not redeem" in words(await other.get(back))
    assert (await is_in(own), await is_in(other)) == (True, False)

    # The provider's next key is taken up, and a sign-in never leads off the console.
    monkeypatch.setattr("substrate.integrations.oidc.provider.REFETCH_SECONDS", 0)
    idp.key = rsa_key("next")
    leaving = await own.get("/owner/sign-in", params={"then": "//elsewhere.example"})
    async with httpx2.AsyncClient(trust_env=False) as web:
        back = (await web.get(leaving.headers["location"])).headers["location"]
    assert (await own.get(back)).headers["location"] == "/owner"

    misspelt = await browser(issuer=idp.url).get("/owner/sign-in")
    assert f"calls itself '{idp.issuer}'" in misspelt.text
    client = browser()
    idp.secret = idp.secret[::-1]
    assert "Check client_id and client_secret_file" in words(await sign_in(client))


async def test_with_a_provider_nothing_else_opens_the_console(browser, visit, store):
    by_link, client = await Console.by_link(store, visit()), browser()
    client.cookies = by_link.client.cookies
    assert not await is_in(client)
    async with store.owner.transaction() as connection:
        await client.get(await sign_in_link(connection, ""))
    assert not await is_in(client)
    bearer = {"Authorization": f"Bearer {store.folders.secret(OWNER_SECRET)}"}
    assert (await client.post("/owner/kill", headers=bearer)).status_code == 401
    asked = await client.post("/v1/decisions", json={"question": "Move?"}, headers=bearer)
    assert asked.status_code == 202

    await sign_in(client)
    sold = browser(owner_subject="auth0|buyer")
    sold.cookies = client.cookies
    assert (await is_in(client), await is_in(sold)) == (True, False)


async def test_with_the_provider_down_only_signing_in_stops(browser, idp, store, clock):
    signed_in, halfway = browser(), browser()
    await sign_in(signed_in)
    back = await to_the_provider(halfway)
    idp.stop()
    visitor = browser()
    for refused in (await visitor.get("/owner/sign-in"), await halfway.get(back)):
        assert (refused.status_code, "not answering" in refused.text) == (503, True)
    assert (await visitor.get("/")).status_code == 200
    assert (await send(visitor, "Plant a park")).status_code == 202
    assert await is_in(signed_in)
    clock.advance(hours=13)
    assert not await is_in(signed_in)
