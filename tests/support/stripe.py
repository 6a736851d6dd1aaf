"""Stripe's API as its SDK documents it, with the state that payers, banks and the owner change."""

import secrets
from bisect import bisect_left
from copy import deepcopy
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

from substrate.db import log
from tests.support.outside import WebService, saved

TIP, CREDITS = "plink_tip", "plink_credits"
PAYER = {"name": "A Payer", "email": "payer@mind.test"}
_EVENTS_KEPT = timedelta(days=30)
_LISTS = {
    "/v1/events": ("types",),
    "/v1/checkout/sessions": ("payment_link", "status"),
    "/v1/refunds": (),
    "/v1/disputes": (),
}


def _error(status, message, kind="invalid_request_error"):
    return status, {}, {"error": {"type": kind, "message": message}}


class Stripe(WebService):
    def __init__(self):
        super().__init__()
        self.key = f"rk_test_{secrets.token_hex(12)}"
        # Oldest first.
        self.lists = {path: [] for path in _LISTS}
        self.links, self.forbidden = {}, set()
        # Given a request's path, a status to fail it with.
        self.fault = lambda path: None
        self.add_link(TIP, None)
        self.add_link(CREDITS, 500)

    def settings(self, home, **changed):
        return {
            "api_key_file": saved(home, "stripe.key", self.key),
            "api_base": self.url,
            "tip_links": [TIP],
            "credit_links": [CREDITS],
        } | changed

    def add_link(self, link, cents, kind="one_time", **changed):
        price = {"object": "price", "type": kind, "unit_amount": cents}
        self.links[link] = {
            "id": link,
            "object": "payment_link",
            "active": True,
            "currency": "usd",
            "url": f"{self.url}/buy/{link}",
            "line_items": {"object": "list", "data": [{"price": price, "quantity": 1}]},
        } | changed

    def open(self, link=TIP, amount=500, reference=None, **changed):
        session = {
            "payment_link": link,
            "status": "open",
            "payment_status": "unpaid",
            "payment_intent": None,
            "client_reference_id": reference,
            "amount_total": amount,
            "currency": "usd",
            "livemode": False,
            "total_details": {"amount_discount": 0, "amount_shipping": 0, "amount_tax": 0},
        }
        return self._add("/v1/checkout/sessions", "checkout.session", "cs_test", session | changed)

    def complete(self, session, paid=True):
        assert self._now() - session["created"] <= 86_400, "the checkout has expired"
        self.change(
            session,
            "checkout.session.completed",
            status="complete",
            payment_status="paid" if paid else "unpaid",
            payment_intent=f"pi_{secrets.token_hex(12)}",
            customer_details=PAYER,
        )
        return session

    def pay(self, *arguments, **changed):
        return self.complete(self.open(*arguments, **changed))

    def bank_pays(self, session):
        self.change(session, "checkout.session.async_payment_succeeded", payment_status="paid")

    def bank_declines(self, session):
        self.change(session, "checkout.session.async_payment_failed")

    def refund(self, session, amount=None, status="succeeded"):
        refund = self._add("/v1/refunds", "refund", "re", self._against(session, amount, status))
        self.change(refund, "refund.created")
        return refund

    def dispute(self, session, status="needs_response"):
        dispute = self._add("/v1/disputes", "dispute", "du", self._against(session, None, status))
        self.change(dispute, "charge.dispute.created")
        return dispute

    def change(self, subject, event_type, **changed):
        subject.update(changed)
        event = {"type": event_type, "data": {"object": deepcopy(subject)}}
        self._add("/v1/events", "event", "evt", event)

    def answer(self, asked):
        self.taken.append(asked)
        address = urlsplit(asked.path)
        path, query = address.path, parse_qsl(address.query)
        given = asked.headers.get("Authorization", "").removeprefix("Bearer ")
        if status := self.fault(path):
            return (status, {}, "<h1>Bad gateway</h1>") if status == 502 else _error(status, "No.")
        if given != self.key:
            return _error(401, f"Invalid API Key provided: {given}")
        if path in self.forbidden:
            return _error(403, f"The provided key '{given}' does not have the required permissions")
        if path in _LISTS:
            return self._list(path, query)
        kind, _, wanted = path.rpartition("/")
        if kind == "/v1/payment_links" and wanted in self.links:
            unexpanded = () if ("expand[0]", "line_items") in query else ("line_items",)
            return 200, {}, {n: v for n, v in self.links[wanted].items() if n not in unexpanded}
        found = next((each for each in self.lists.get(kind, ()) if each["id"] == wanted), None)
        return (200, {}, found) if found else _error(404, f"No such object: '{wanted}'")

    def _list(self, path, query):
        types = [value for name, value in query if name.startswith("types[")]
        filters = {name: value for name, value in query if not name.startswith("types[")}
        limit, after = int(filters.pop("limit", 10)), filters.pop("starting_after", None)
        since = int(filters.pop("created[gte]", 0))
        if filters.keys() - _LISTS[path] or not 1 <= limit <= 100 or len(types) > 20:
            return _error(400, "Received an unknown or invalid parameter.")
        if filters.get("payment_link", TIP) not in self.links:
            return _error(400, "No such payment link.")
        if path == "/v1/events":
            since = max(since, self._now() - _EVENTS_KEPT.total_seconds())
        everything = self.lists[path]
        recent = everything[bisect_left(everything, since, key=lambda each: each["created"]) :]
        if after:
            recent = recent[: [each["id"] for each in recent].index(after)]
        found = [
            each
            for each in reversed(recent)
            if filters.items() <= each.items() and (not types or each["type"] in types)
        ]
        page = {"data": found[:limit], "has_more": len(found) > limit}
        return 200, {}, {"object": "list", "url": path} | page

    def _add(self, path, kind, prefix, fields):
        made = {"id": f"{prefix}_{secrets.token_hex(12)}", "object": kind, "created": self._now()}
        self.lists[path].append(made := made | fields)
        return made

    def _against(self, session, amount, status):
        return {
            "payment_intent": session["payment_intent"],
            "amount": amount or session["amount_total"],
            "currency": session["currency"],
            "status": status,
        }

    def _now(self):
        return int(log.now().timestamp())
