"""What each seat has heard when its turn comes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from contract.text import Untrusted
from contract.vocabulary import VISITOR, Move
from mind.chance import shuffled


@dataclass(frozen=True)
class Heard:
    """A remark, as another seat is told of it."""

    agent: str
    round: int
    move: Move
    to: str | None
    text_id: str
    text: Untrusted

    @classmethod
    def from_visitor(cls, round_number: int, text_id: str, text: Untrusted) -> Self:
        return cls(VISITOR, round_number, "statement", None, text_id, text)

    @property
    def is_aside(self) -> bool:
        return self.agent == VISITOR


def reading_order(
    remarks: Iterable[Heard], *, reader: str, before_round: int, seed: int, promotion: int
) -> list[Heard]:
    """Earlier rounds only, each in the reader's own order, so that going first gives no sway."""
    earlier = (remark for remark in remarks if remark.round < before_round)
    mixed = shuffled(
        earlier, seed, "reading", promotion, reader, name=lambda r: f"{r.round}/{r.agent}"
    )
    return sorted(mixed, key=lambda remark: remark.round)
