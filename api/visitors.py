"""Tells visitors apart without knowing who they are: by a signed token that names nothing."""

import hashlib
import hmac
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Final

from fastapi import Depends, Request, Response
from itsdangerous import BadSignature, Signer

from api.access.account import signed_in_account
from api.cookies import set_cookie
from api.origin import refuse_other_sites
from api.request_limits import address_of
from api.tracing import begins_thought
from api.world import TheWorld, World
from contract.text import printable, typed_id
from contract.views import Receipt
from domains.billing.accounts import note_thought
from domains.privacy.service import remember_on_this_machine
from domains.privacy.tombstones import withdrawal
from domains.thoughts.intake import Submission, submit_as_visitor
from domains.thoughts.senders import SentThought, read_sending
from domains.thoughts.visitors import Sender, mark_end_seen
from domains.thoughts.withdrawal import withdraw
from substrate.db.texts import new_id

COOKIE: Final = "visitor"
COOKIE_LIFE: Final = timedelta(days=365)


@dataclass(frozen=True)
class Visitor:
    """Whoever sent this request, as a sender of thoughts."""

    world: World
    request: Request
    sender: Sender

    async def send(self, submission: Submission, response: Response) -> Receipt:
        """Only this gives a token, so that watching leaves no trace."""
        refuse_other_sites(self.request, self.world.site)
        receipt, sender = await self.submit(submission)
        token = _signer(self.world).sign(sender).decode()
        set_cookie(response, self.world, COOKIE, token, COOKIE_LIFE)
        return receipt

    async def submit(
        self, submission: Submission, account: str | None = None
    ) -> tuple[Receipt, str]:
        """Also returns whose the receipt is. `account` is that of a key, which has no session."""
        world = self.world
        async with world.database.transaction() as connection:
            account = account or await signed_in_account(self.request, world, connection)
            receipt, sender = await submit_as_visitor(
                connection, submission, self.sender, world.site, world.settings.intake, account
            )
            if account:
                await note_thought(connection, account, receipt.id, sender)
        if receipt.status == "received" and not receipt.joined:
            begins_thought(self.request, receipt.id)
        return receipt, sender

    async def sending(self, thought: str) -> SentThought | None:
        """None unless this visitor sent it."""
        if self.sender.tokenless:
            return None
        async with self.world.database.snapshot() as connection:
            return await read_sending(connection, printable(thought), self.sender.id)

    async def has_seen_end(self, thought: str) -> None:
        async with self.world.database.autocommit() as connection:
            await mark_end_seen(connection, printable(thought), self.sender.id)

    async def withdraw(self, thought: str) -> None:
        refuse_other_sites(self.request, self.world.site)
        async with self.world.database.transaction() as connection:
            await withdraw(connection, thought, self.sender.id)
        await remember_on_this_machine(
            self.world.database,
            self.world.folders,
            [withdrawal(typed_id(thought))],
        )


async def _visitor(request: Request, world: TheWorld) -> Visitor:
    address = hmac.new(world.secret.encode(), address_of(request.scope).encode(), "sha256")
    sender = Sender(new_id(), address.hexdigest(), tokenless=True)
    with suppress(BadSignature):
        sender = Sender(
            _signer(world).unsign(request.cookies.get(COOKIE, "")).decode(), sender.address
        )
    return Visitor(world, request, sender)


def _signer(world: World) -> Signer:
    return Signer(world.secret, salt=COOKIE, digest_method=hashlib.sha256)


TheVisitor = Annotated[Visitor, Depends(_visitor)]
