"""Every model call passes through here: reserved, sent, checked, settled and recorded."""

import asyncio
import json
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Final, Generic, Protocol

from contract.vocabulary import Failure
from domains.budget.ledger import Reservation, Settlement
from domains.budget.ledger_writer import SETTLE_GRACE_SECONDS, LedgerWriter
from domains.models.draining import unless_draining
from domains.world.pause_guard import PauseGuard
from mind import lineage
from mind.budget import THINKING_TOKENS, worst_case_micros
from substrate.llm.bills import billed_micros
from substrate.llm.call_context import CallContext
from substrate.llm.context_window import estimated_tokens
from substrate.llm.failures import InvalidReply, NoAnswer
from substrate.llm.pictures import as_recorded, picture_tokens
from substrate.llm.profiles import output_limit, refused_in, tailored
from substrate.llm.replies import Parsed
from substrate.settings import schema
from substrate.settings.registry import Pair
from substrate.telemetry.calls import record_call

MAX_RETRY_AFTER_SECONDS: Final = 30
_WORTH_RETRYING: Final[frozenset[Failure]] = frozenset(
    {"unreachable", "rate_limited", "timeout", "invalid_reply"}
)


class Server(Protocol):
    """Whatever a model is reached through."""

    async def send(self, request: dict[str, Any], queue: str) -> str: ...
    async def answers(self) -> bool: ...
    async def key_is_unlimited(self) -> bool | None: ...
    async def close(self) -> None: ...


@dataclass(frozen=True)
class Call(Generic[Parsed]):
    call_context: CallContext
    pair: Pair
    purpose: str
    request: dict[str, Any]
    parse: Callable[[str], Parsed]

    def asking(self, **changed: Any) -> "Call[Parsed]":
        return replace(self, request=self.request | changed)


class Caller:
    """Takes one call through its reservation, its attempts and its settlement."""

    def __init__(
        self,
        ledger_writer: LedgerWriter,
        retries: schema.Broker,
        pairs: Sequence[Pair],
        servers: Mapping[str, Server],
        pause_guard: PauseGuard,
    ) -> None:
        self._pause_guard = pause_guard
        self._ledger_writer = ledger_writer
        self._retries = retries
        self._registry = [pair.card for pair in pairs]
        self._servers = servers
        # By model, the parameters that it has refused. A restart learns them again, for nothing.
        self._refused = defaultdict[str, set[str]](set)

    async def call(
        self, call: Call[Parsed], *, once: bool, on_timeout: Callable[[], None] = lambda: None
    ) -> Parsed:
        if not lineage.permits(self._registry, call.pair.card, call.call_context.role):
            raise NoAnswer("no_model")
        attempt = 1
        while True:
            try:
                return await self._with_room_to_think(call)
            except NoAnswer as failure:
                patient = failure.retry_after_seconds <= MAX_RETRY_AFTER_SECONDS
                retry = patient and failure.reason in _WORTH_RETRYING
                if once or not retry or attempt == self._retries.attempts:
                    raise
                if failure.reason == "timeout":
                    on_timeout()
                # A committee's seats fail together, and must not all come back together.
                jitter = secrets.SystemRandom().uniform(1, 1.5)
                backoff_seconds = self._retries.backoff_seconds * 2 ** (attempt - 1) * jitter
                await asyncio.sleep(max(backoff_seconds, failure.retry_after_seconds))
            attempt += 1
            # The same seed would bring the same invalid reply.
            if "seed" in call.request:
                call = call.asking(seed=call.request["seed"] + 1)

    async def _with_room_to_think(self, call: Call[Parsed]) -> Parsed:
        """A reply that was cut off, most often by reasoning, gets one more try with more room."""
        try:
            return await self._attempt(call)
        except NoAnswer as failure:
            if failure.reason != "cut_off":
                raise
            room = call.pair.card.context_tokens - estimated_tokens(call.request["messages"])
            if room <= call.request["max_tokens"]:
                raise
        max_tokens = min(call.request["max_tokens"] + THINKING_TOKENS, room)
        return await self._attempt(call.asking(max_tokens=max_tokens))

    async def _attempt(self, call: Call[Parsed]) -> Parsed:
        """A request with a parameter that the model refuses is sent again without it."""
        if call.pair.is_encoder:
            return await self._send(call, call.request)
        private = call.call_context.private or call.call_context.decision is not None
        refused = self._refused[call.pair.card.name]
        while True:
            request = tailored(call.request, call.pair, private, refused)
            try:
                return await self._send(call, request)
            except NoAnswer as failure:
                if failure.reason != "rejected":
                    raise
                refused |= refused_in(failure.reply or "", request)
                if tailored(call.request, call.pair, private, refused) == request:
                    raise

    @unless_draining()
    async def _send(self, call: Call[Parsed], request: dict[str, Any]) -> Parsed:
        pair, paid = call.pair, not call.pair.card.prices.free
        queue = call.call_context.queue
        await self._pause_guard.check(queue)
        reserved = await self._ledger_writer.reserve(reservation := _reservation(call, request))
        settlement = Settlement(reserved, "lost", cost_micros=0)
        began_ns = time.time_ns()
        try:
            # Reserving can take long, and nothing may come between this and the sending.
            await self._pause_guard.check(queue)
            settlement = Settlement(reserved, "lost")
            reply = await self._servers[pair.provider.name].send(request, queue)
            settlement = Settlement(reserved, "invalid_reply", reply, billed_micros(pair, reply))
            parsed = call.parse(reply)
            settlement = replace(settlement, outcome="ok")
            return parsed
        except InvalidReply as invalid:
            settlement = replace(settlement, outcome=invalid.reason)
            raise NoAnswer(invalid.reason, maybe_billed=paid) from None
        except NoAnswer as failure:
            cost = billed_micros(pair, failure.reply)
            if cost is None and not failure.maybe_billed:
                cost = 0
            settlement = Settlement(reserved, failure.reason, failure.reply, cost)
            failure.maybe_billed &= paid
            raise
        finally:
            charged = settlement.cost_micros
            charged = reservation.micros if charged is None else charged
            record_call(pair.card, call.purpose, settlement.outcome, charged, began_ns)
            await self._ledger_writer.settle(settlement)


def _reservation(call: Call[Parsed], request: dict[str, Any]) -> Reservation:
    card, body = call.pair.card, json.dumps(as_recorded(request), ensure_ascii=False)
    most_read = len(body.encode()) + picture_tokens(request, card)
    return Reservation(
        call.call_context,
        card,
        call.purpose,
        body,
        worst_case_micros(card.prices, most_read, output_limit(request)),
        timedelta(seconds=call.pair.provider.longest_seconds + SETTLE_GRACE_SECONDS),
    )
