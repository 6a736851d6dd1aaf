"""A decision's options: which there are, and the order in which each seat reads them."""

from collections import Counter
from collections.abc import Sequence
from typing import Final

from contract.decisions import PROPOSED_OPTIONS_MAX, Convened
from contract.text import Untrusted
from mind.chance import shuffled

YES_AND_NO: Final = (Untrusted("Yes"), Untrusted("No"))


def sameness(option: Untrusted) -> str:
    return " ".join(option.unquoted.casefold().split()).rstrip(".!")


def are_yes_and_no(options: Sequence[Untrusted]) -> bool:
    return set(map(sameness, options)) == {"yes", "no"}


def commonest(proposed: Sequence[Untrusted]) -> tuple[Untrusted, ...]:
    """Proposals come in the order of their seats, and the first spelling of each is kept."""
    first = {sameness(option): option for option in reversed(proposed)}
    counted = Counter(map(sameness, proposed)).most_common(PROPOSED_OPTIONS_MAX)
    return tuple(first[key] for key in sorted(key for key, _ in counted))


def reading_place(convened: Convened, seat: int) -> int:
    """Counts one model's seats together, so that each model gets both orders."""
    seats = convened.seats
    by_model = sorted(range(len(seats)), key=lambda n: (seats[n].role == "tempter", seats[n].model))
    return by_model.index(seat)


def is_reversed(place: int) -> bool:
    return place % 2 == 1


def own_order(options: Sequence[Untrusted], seed: int, place: int) -> list[Untrusted]:
    """Each pair of seats reads one order, forwards and backwards. The next pair's is rotated.

    So a model's liking for a place cancels out, and the order that was typed never counts.
    """
    drawn = shuffled(options, seed, "options", name=sameness)
    turn = place // 2 % len(drawn) if len(drawn) > 2 else 0
    rotated = drawn[turn:] + drawn[:turn]
    return rotated[::-1] if is_reversed(place) else rotated
