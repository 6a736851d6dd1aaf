"""A world that takes money, on a test's own database: its poller, its pages and its payers."""

import re
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

import httpx2

from api.app import make_app
from api.world import World
from domains.billing.poller import Poller
from domains.billing.settling import settle_orders
from domains.operations.verify import verify
from substrate.integrations.stripe.api import StripeApi
from substrate.settings.schema import Settings
from tests.support.console import BROWSER, Console, words
from tests.support.identity import OWNER, IdentityProvider
from tests.support.stepped_world import SteppedWorld, stepped_world
from tests.support.store import SITE, Store, scripted_settings
from tests.support.stripe import CREDITS, Stripe


def hidden_in(page, action, item=None):
    """The hidden fields of a form that the page really has."""
    forms = re.findall(rf'action="{action}">(.*?)</form>', page.text, re.DOTALL)
    fields = (dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', each)) for each in forms)
    return next(each for each in fields if each.get("item") == item)


async def sign_in_at(client, idp, subject, door="/account"):
    idp.changed = {"sub": subject}
    leaving = await client.get(f"{door}/sign-in")
    async with httpx2.AsyncClient(trust_env=False) as web:
        back = (await web.get(leaving.headers["location"])).headers["location"]
    (await client.get(back, headers=BROWSER, follow_redirects=True)).raise_for_status()


@dataclass
class Payer:
    client: httpx2.AsyncClient

    async def reference(self):
        leaving = await self.client.get(f"/pay/{CREDITS}")
        return dict(parse_qsl(urlsplit(leaving.headers["location"]).query))["client_reference_id"]

    async def export(self):
        return (await self.client.get("/account/export.json")).raise_for_status().json()

    async def balance(self):
        return (await self.client.get("/v1/account")).json()["balanceMicros"]

    async def read(self, path="/account"):
        return words((await self.client.get(path)).raise_for_status())

    async def form(self, action, on="/account", item=None):
        return hidden_in(await self.client.get(on), action, item)

    async def press(self, action, on="/account", item=None, **fields):
        return await self.post(action, await self.form(action, on, item) | fields)

    async def post(self, action, fields):
        return await self.client.post(action, data=fields, headers=BROWSER, follow_redirects=True)

    async def spend(self, thought, item, **fields):
        return await self.press(f"/t/{thought}/spend", f"/t/{thought}/spend", item, **fields)

    async def key(self, quota=10):
        made = await self.press("/account/keys", name="A script", quota=quota)
        return {"Authorization": f"Bearer {re.search(r'h42_[^<]+', made.text)[0]}"}


@dataclass
class Market:
    store: Store
    settings: Settings
    stripe: Stripe
    idp: IdentityProvider
    room: SteppedWorld
    api: StripeApi

    def __post_init__(self):
        self.reprice()

    def reprice(self, **changed):
        """As a restart with other settings would."""
        stripe = self.settings.stripe.model_copy(update=changed)
        self.settings = self.settings.model_copy(update={"stripe": stripe})
        store = self.store
        self.app = make_app(World.of(store.api, store.owner, self.settings, store.folders))

    def client(self):
        transport = httpx2.ASGITransport(lambda *call: self.app(*call), client=("192.0.2.1", 1))
        return httpx2.AsyncClient(transport=transport, base_url=SITE)

    async def poll(self):
        """By a new poller each time, so that nothing can rest on its memory."""
        await Poller(self.store.broker, self.settings.stripe, self.api).poll()

    async def settle(self):
        await settle_orders(self.store.broker)

    async def payer(self, subject="auth0|payer", cents=0):
        await sign_in_at(client := self.client(), self.idp, subject)
        payer = Payer(client)
        if cents:
            self.stripe.pay(CREDITS, cents, await payer.reference())
            await self.poll()
        return payer

    async def console(self):
        await sign_in_at(client := self.client(), self.idp, OWNER, "/owner")
        return Console(client)

    async def money(self):
        return (await self.client().get("/v1/money")).raise_for_status().json()

    async def books(self):
        """The accounts that hold anything, in cents."""
        balances = (await self.money())["balancesMicros"]
        assert sum(balances.values()) == 0
        return {name: micros / 10_000 for name, micros in balances.items() if micros}

    async def rebuilds(self):
        async with self.store.owner.snapshot() as connection:
            return (await verify(connection, rebuild=True)).rebuilt


@asynccontextmanager
async def markets(store, provider):
    async with AsyncExitStack() as stack:
        stripe, idp = stack.enter_context(Stripe()), stack.enter_context(IdentityProvider())

        async def make(selling=None, **sections):
            home = store.folders.home
            given = {
                "stripe": stripe.settings(home, **selling or {}),
                "identity": idp.settings(home),
                "observatory": {"public_url": SITE},
                "committee": {"seats": 3},
                "pool": {"promotions_per_tick": 1},
            }
            settings = scripted_settings(provider.url, **given | sections)
            room = await stack.enter_async_context(stepped_world(store, settings))
            api = await stack.enter_async_context(StripeApi(settings.stripe, home))
            market = Market(store, settings, stripe, idp, room, api)
            await market.poll()
            await store.wake()
            return market

        yield make
