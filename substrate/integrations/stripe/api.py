"""Reads from Stripe through its SDK. Nothing is ever written there."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Final, Self, TypeVar

import stripe
from pydantic import ValidationError

from contract.errors import Unavailable
from substrate.integrations.stripe.facts import Checkout, Link, Reversal
from substrate.settings.payments import Stripe
from substrate.settings.secret_files import STRIPE_KEY, read_key

_Read = TypeVar("_Read")
_Reader = Callable[[dict[str, Any]], _Read]

PAGE_SIZE: Final = 100
_TIMEOUT_SECONDS: Final = 20
_FAILED: Final = "checkout.session.async_payment_failed"
_EVENT_TYPES: Final = [
    "checkout.session.completed",
    "checkout.session.async_payment_succeeded",
    _FAILED,
    "refund.created",
    "refund.updated",
    "refund.failed",
    "charge.dispute.created",
    "charge.dispute.updated",
    "charge.dispute.closed",
    "charge.dispute.funds_withdrawn",
    "charge.dispute.funds_reinstated",
]
_HEALS: Final = "Polling carries on, and catches up by itself."

# Otherwise the SDK keeps an id in the user's home, and reports it with every request.
stripe.enable_telemetry = False


class Refused(Unavailable):
    """Only this read fails. Others may still get through."""


class Missing(Refused):
    pass


class StripeApi:
    def __init__(self, settings: Stripe, home: Path) -> None:
        self._settings = settings
        self._home = home
        self._http = stripe.HTTPXClient(timeout=_TIMEOUT_SECONDS)
        self.live = True

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._http.close_async()  # type: ignore[no-untyped-call]

    def take_key(self) -> None:
        """Called before each poll, so that a new key needs no restart."""
        key = read_key(self._home, self._settings.api_key_file, STRIPE_KEY)
        if key.startswith("pk_"):
            raise Unavailable(
                f"The file named by {STRIPE_KEY} holds no secret key.",
                "Give it a restricted key, which begins with rk_.",
            )
        self.live = key.startswith(("sk_live_", "rk_live_"))
        self._v1 = stripe.StripeClient(
            key, base_addresses={"api": self._settings.api_base}, http_client=self._http
        ).v1

    def news(self, since: datetime) -> AsyncIterator[list[Checkout | Reversal]]:
        """The objects of the events since then, newest first."""
        return self._pages("Events", self._v1.events, _subject, since, types=_EVENT_TYPES)

    def checkouts(self, link: str, since: datetime | None) -> AsyncIterator[list[Checkout]]:
        """Those opened since then and completed, whether or not the money has come."""
        sessions, wanted = self._v1.checkout.sessions, {"payment_link": link, "status": "complete"}
        return self._pages("Checkout Sessions", sessions, Checkout.model_validate, since, **wanted)

    async def reversals(self, since: datetime | None) -> AsyncIterator[list[Reversal]]:
        for name, service in (("Refunds", self._v1.refunds), ("Disputes", self._v1.disputes)):
            async for page in self._pages(name, service, Reversal.model_validate, since):
                yield page

    async def checkout(self, session: str) -> Checkout:
        with _reading("Checkout Sessions"):
            found = await self._v1.checkout.sessions.retrieve_async(session)
            return Checkout.model_validate(found.to_dict())

    async def link(self, link: str) -> Link:
        with _reading("Payment Links"):
            found = await self._v1.payment_links.retrieve_async(link, {"expand": ["line_items"]})
            return Link.model_validate(found.to_dict())

    async def refusals(self) -> list[Refused]:
        """Tries the least read of each list that a poll needs."""
        v1, refused = self._v1, []
        services: dict[str, Any] = {
            "Events": v1.events,
            "Checkout Sessions": v1.checkout.sessions,
            "Refunds": v1.refunds,
            "Disputes": v1.disputes,
        }
        for name, service in services.items():
            try:
                await anext(self._pages(name, service, lambda each: each, None, limit=1))
            except Refused as refusal:
                refused.append(refusal)
        return refused

    async def _pages(
        self, name: str, service: Any, read: _Reader[_Read], since: datetime | None, **filters: Any
    ) -> AsyncIterator[list[_Read]]:
        """A page at a time, so that each is booked in a few queries."""
        query = {"limit": PAGE_SIZE} | filters
        if since:
            query["created"] = {"gte": int(since.timestamp())}
        while True:
            with _reading(name):
                page = (await service.list_async(query)).to_dict()
                found = list(map(read, page["data"]))
                last = page["data"][-1]["id"] if page["has_more"] else None
            yield found
            if last is None:
                return
            query["starting_after"] = last


def _subject(event: dict[str, Any]) -> Checkout | Reversal:
    subject = event["data"]["object"]
    if subject["object"] == "checkout.session":
        return Checkout.model_validate(subject | {"failed": event["type"] == _FAILED})
    return Reversal.model_validate(subject)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """What cannot be read fails the poll. To skip it could lose a payment."""
    # Stripe's own words are never repeated: they quote part of the key.
    try:
        yield
    except stripe.AuthenticationError:
        raise Unavailable(
            "Stripe does not accept the key.", f"Put a new one in the file of {STRIPE_KEY}."
        ) from None
    except stripe.PermissionError:
        raise Refused(f"The key may not read {name}.", "Allow that at Stripe.") from None
    except stripe.RateLimitError:
        raise Unavailable("Stripe is limiting requests.", _HEALS) from None
    except stripe.APIConnectionError:
        raise Unavailable("Stripe did not answer.", _HEALS) from None
    except stripe.StripeError as error:
        if error.http_status in (400, 404):
            raise Missing(
                f"Stripe does not have what was asked of its {name}.",
                "Check the id, and that the key is of the same account and mode.",
            ) from None
        raise Unavailable(f"Stripe answered {error.http_status}.", _HEALS) from None
    except (ValidationError, LookupError, TypeError, AttributeError):
        raise Refused(
            f"Stripe's {name} came in a form that this release cannot read.",
            "Nothing was skipped. If it lasts, upgrade Human42.",
        ) from None
