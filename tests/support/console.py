"""The console, as a signed-in browser has it."""

import html
import re

from domains.operations.owner_sessions import sign_in_link

BROWSER = {"Accept": "text/html"}


def csrf_in(response):
    return re.search(r'name="csrf" value="(\w+)"', response.text)[1]


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


class Console:
    def __init__(self, client):
        self.client = client

    @classmethod
    async def by_link(cls, store, client):
        async with store.owner.transaction() as connection:
            link = await sign_in_link(connection, "")
        assert (await client.get(link)).status_code == 303
        return cls(client)

    async def read(self, path="", **query):
        return words((await self.client.get(f"/owner{path}", params=query)).raise_for_status())

    async def press(self, action, on="", **fields):
        """Posts a form that the page really has, and returns the page that it leads to."""
        page = await self.client.get(f"/owner{on}")
        assert f'action="/owner{action}"' in page.text
        return await self.post(action, **fields)

    async def post(self, action, **fields):
        fields["csrf"] = csrf_in(await self.client.get("/owner"))
        return await self.client.post(
            f"/owner{action}", data=fields, headers=BROWSER, follow_redirects=True
        )
