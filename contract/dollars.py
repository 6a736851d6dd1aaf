"""Dollars, as people write them, and the whole micro-dollars in which all money is counted."""

import re
from decimal import Decimal
from math import ceil
from typing import Final

from contract.errors import InvalidRequest

MICROS_PER_USD: Final = 1_000_000


def micros_of(usd: Decimal | int) -> int:
    """Rounded down, as a cap or a limit must be."""
    return int(usd * MICROS_PER_USD)


def micros_at_least(usd: Decimal) -> int:
    """Rounded up, as a cost must be."""
    return ceil(usd * MICROS_PER_USD)


def typed_usd(typed: str, what: str = "That") -> Decimal:
    if not (found := re.fullmatch(r"(?a)\$?(\d{1,9}(\.\d*)?|\.\d+)", typed.strip())):
        raise InvalidRequest(f"{what} is not an amount.", "Write it in dollars, as 20 or 0.50.")
    return Decimal(found[1])
