"""A decision in brief, for a reader that pays for every word, such as an editor's model."""

from typing import Self

from pydantic import Field

from contract.decisions import (
    DecisionStatus,
    DecisionView,
    Dissent,
    Doubt,
    Ranked,
    Recommendation,
)
from contract.shape import Shape
from contract.text import Untrusted


class Quotation(Shape):
    """Words that a seat quoted, and that were found in the context."""

    option: Untrusted
    side: str = Field(description="`for` or `against` the option.")
    text: Untrusted
    name: Untrusted
    place: Untrusted


class DecisionAnswer(Shape):
    """A decision without its conversation and its single votes, which are at `url`."""

    id: str
    url: str
    status: DecisionStatus
    message: str = Field(description="Where it stands, or how it ended.")
    winner: Untrusted | None = Field(None, description="Left out when it cannot be called.")
    confidence_milli: int | None = Field(
        None, description="The chance that the winner is right, in thousandths."
    )
    doubt: Doubt | None = Field(None, description="Why there is no winner.")
    recommendation: Recommendation | None = None
    ranking: tuple[Ranked, ...]
    dissent: Dissent | None = None
    evidence: tuple[Quotation, ...]
    notes: tuple[str, ...] = Field(description="What limits the result.")
    models: tuple[str, ...]
    cost_micros: int = Field(description="In millionths of a dollar.")

    @classmethod
    def of(cls, view: DecisionView, message: str) -> Self:
        quotations = [
            Quotation.model_validate(each, from_attributes=True) for each in view.evidence
        ]
        shared = {name: value for name, value in view if name in cls.model_fields}
        return cls(**shared | {"message": message, "evidence": quotations})
