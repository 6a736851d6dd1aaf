"""Failures that a person can act on. Each edge (HTTP, terminal) translates them once."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import ClassVar, Literal

ErrorCode = Literal[
    "invalid_request",
    "unauthorized",
    "forbidden",
    "not_found",
    "conflict",
    "too_large",
    "rate_limited",
    "refused",
    "payment_required",
    "unavailable",
    "internal_error",
]


class Human42Error(Exception):
    """A cause and its remedy. Neither may hold a visitor's or an agent's text: both are logged."""

    code: ClassVar[ErrorCode] = "internal_error"

    def __init__(
        self, cause: str, remedy: str, *, commands: Sequence[str] = (), field: str | None = None
    ) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause = cause
        self.remedy = remedy
        self.commands = tuple(commands)
        # By the name of a form's field, what to show beside it.
        self.fields = {field: str(self)} if field else {}


class InvalidRequest(Human42Error):
    code = "invalid_request"


class Unauthorized(Human42Error):
    code = "unauthorized"


class PaymentRequired(Human42Error):
    code = "payment_required"


class Forbidden(Human42Error):
    code = "forbidden"


class NotFound(Human42Error):
    code = "not_found"


class Conflict(Human42Error):
    code = "conflict"


class TooLarge(Human42Error):
    code = "too_large"


class Unavailable(Human42Error):
    code = "unavailable"


class RateLimited(Human42Error):
    code = "rate_limited"

    def __init__(self, cause: str, remedy: str, *, retry_after_seconds: int) -> None:
        super().__init__(cause, remedy)
        self.retry_after_seconds = retry_after_seconds


def raise_together(errors: Sequence[Human42Error]) -> None:
    """Raises the first, if there is one, with the fields of them all."""
    for error in errors[1:]:
        errors[0].fields = error.fields | errors[0].fields
    if errors:
        raise errors[0]


def nearest(word: str, known: Iterable[str]) -> str:
    """The valid name that a misspelt one most resembles."""
    return get_close_matches(word.lower(), list(known), n=1, cutoff=0)[0]
