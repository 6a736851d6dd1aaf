"""The settings of docs/money.md."""

from decimal import Decimal
from typing import Annotated, Self

from pydantic import Field, model_validator

from contract.dollars import micros_of
from contract.money import Item, Purpose
from substrate.settings.values import SafeAddress, Section, Usd, written_as

_LINK = written_as(
    r"plink_[A-Za-z0-9_]{1,200}",
    "give the link's id, which begins with plink_, and not its address",
)
Links = tuple[Annotated[str, _LINK], ...]
Price = Annotated[Decimal, Field(gt=0, le=10_000, decimal_places=6, allow_inf_nan=False)]


class Stripe(Section):
    api_key_file: str = Field(repr=False)
    """A file of mode 600 with a restricted key."""
    tip_links: Links = ()
    """The ids of the Payment Links for tips."""
    credit_links: Links = ()
    """The ids of the Payment Links for credits."""
    api_base: SafeAddress = "https://api.stripe.com"
    """Where it is read."""
    poll_seconds: float = Field(900, gt=0, le=86_400)
    """How often Stripe is read."""
    quick_poll_seconds: float = Field(20, ge=1, le=3600)
    """How often it is read while a payment is likely."""
    funds_usd: Usd = Decimal(0)
    """All that you have put in since the world began, for the runway."""
    front_usd: Price = Decimal("0.50")
    """The price of the front of the queue."""
    remark_usd: Price = Decimal("0.25")
    """The price of a remark."""
    decision_usd: Price = Decimal(1)
    """The price of a decision."""

    @model_validator(mode="after")
    def _one_purpose_each(self) -> Self:
        if len(self.links) < len(self.tip_links) + len(self.credit_links):
            raise ValueError("a link is listed twice. Each is for either tips or credits")
        return self

    @property
    def links(self) -> dict[str, Purpose]:
        tips: dict[str, Purpose] = dict.fromkeys(self.tip_links, "tip")
        return tips | dict.fromkeys(self.credit_links, "credits")

    @property
    def funds_micros(self) -> int:
        return micros_of(self.funds_usd)

    @property
    def prices_micros(self) -> dict[Item, int]:
        return {
            "front": micros_of(self.front_usd),
            "remark": micros_of(self.remark_usd),
            "decision": micros_of(self.decision_usd),
        }
