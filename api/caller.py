"""A program with the owner's token or an account's key, which asks and waits for the result."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends

from api.access.account import AccountHolder, MaybeHolder
from api.access.owner import Bearer, is_owner_token
from api.billing.buying import buy_read_decision, read_for_buyer
from api.tracing import leads_to_decision
from api.visitors import TheVisitor, Visitor
from api.world import World
from contract.answers import DecisionAnswer
from contract.decisions import DecisionView, NewDecision
from contract.errors import Unauthorized
from contract.steps import BROKER_QUEUE
from contract.views import Receipt
from contract.vocabulary import OWNER
from contract.wording import answer_wording
from domains.decisions import repeats, service
from domains.decisions.queries import read_decision
from domains.decisions.requests import with_files_read
from domains.thoughts.intake import Submission, submit_as_owner
from domains.world.queries import is_held
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import appending
from substrate.waiting import is_set_within


@dataclass(frozen=True)
class Look:
    """A decision at one moment."""

    view: DecisionView
    standing: str

    @property
    def answer(self) -> DecisionAnswer:
        return DecisionAnswer.of(self.view, self.standing)


@dataclass(frozen=True)
class Caller:
    """The owner, unless it has a `holder`, for whom the database shows only that account's rows."""

    visitor: Visitor
    holder: AccountHolder | None

    @property
    def world(self) -> World:
        return self.visitor.world

    @property
    def database(self) -> Database:
        return self.holder.database if self.holder else self.world.owners_database

    @property
    def asker(self) -> str:
        return self.holder.account if self.holder else OWNER

    async def ask(self, new: NewDecision, key: str | None = None, says_retry: bool = False) -> str:
        """Returns its id. With no `key`, a retry is told by `repeats`."""
        holder = self.holder
        new = await (read_for_buyer(holder, new) if holder else with_files_read(new))
        # A client that hangs up cancels its request, which must not break off a transaction.
        decision = await asyncio.shield(self._ask_once(new, key, says_retry))
        leads_to_decision(self.visitor.request, decision)
        return decision

    async def follow(
        self, decision: str, every_seconds: float, until: float = math.inf
    ) -> AsyncGenerator[Look]:
        """The last look comes as it closes, or at `until` on the monotonic clock."""
        with self.world.closings.watching(decision) as closed:
            yield (look := await asyncio.shield(self._look(decision)))
            while look.view.closed_at is None and (left := until - time.monotonic()) > 0:
                await is_set_within(closed, min(every_seconds, left))
                closed.clear()
                with suppress(DatabaseUnavailable):
                    look = await asyncio.shield(self._look(decision))
                yield look

    async def think(self, submission: Submission) -> Receipt:
        if self.holder:
            return (await self.visitor.submit(submission, self.holder.account))[0]
        async with appending(self.database) as log:
            return await submit_as_owner(log, submission, self.world.site)

    async def _ask_once(self, new: NewDecision, key: str | None, says_retry: bool) -> str:
        async with self.database.transaction() as connection:
            if key is None and (
                earlier := await repeats.retried_decision(
                    connection, new, self.asker, says_retry=says_retry
                )
            ):
                return earlier
            decision = await (
                buy_read_decision(connection, self.holder, self.visitor.sender, new, key)
                if self.holder
                else service.ask(connection, new, key=key)
            )
            if key is None:
                await repeats.mark_awaited(connection, decision)
            return decision

    async def _look(self, decision: str) -> Look:
        async with self.database.snapshot() as connection:
            view = await read_decision(connection, decision, self.world.site)
            held = not view.closed_at and await is_held(connection, BROKER_QUEUE)
        return Look(view, answer_wording.standing(view, is_held=held))


async def _caller(visitor: TheVisitor, bearer: Bearer, holder: MaybeHolder) -> Caller:
    """A cookie is not enough, so no other site can spend through a signed-in browser."""
    if bearer and (holder or is_owner_token(visitor.world, bearer.credentials)):
        return Caller(visitor, holder)
    keys = ", or an API key from /account" if visitor.world.has_accounts else ""
    raise Unauthorized(
        "That token is not valid here." if bearer else "This needs a bearer token.",
        f"Send the one that `human42 token` prints{keys}.",
    )


TheCaller = Annotated[Caller, Depends(_caller)]
