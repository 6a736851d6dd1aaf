"""The order of a deliberation. Ticks, decisions, forks and evaluations all follow it."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Final

from contract.decisions import Convened
from contract.parameters import ModelCard
from contract.steps import Acted, Procedure, SyncAct

# A slow model's time goes to the votes, each of which has its own reason.
_SPEAKERS_IN_TURN: Final = 3


@dataclass(frozen=True)
class Sync:
    """Seats that act together. The next sync begins when all of them have."""

    act: SyncAct
    seats: tuple[int, ...]
    round: int = 0


Done = Sequence[tuple[Sync, Sequence[Acted]]]


def next_sync(procedure: Procedure, done: Done) -> Sync | None:
    """None when the ballot is to be closed."""
    taken = {sync for sync, _ in done}
    return next((sync for sync in _syncs(procedure, done) if sync not in taken), None)


async def deliberate(
    procedure: Procedure, run: Callable[[Sync], Awaitable[Sequence[Acted]]]
) -> None:
    done: list[tuple[Sync, Sequence[Acted]]] = []
    while sync := next_sync(procedure, done):
        done.append((sync, await run(sync)))


def sits_in_turn(voices: Collection[str], models: Sequence[ModelCard]) -> bool:
    """Whether every seat is voiced by a small model."""
    return set(voices) <= {model.name for model in models if model.is_small}


def committee_procedure(seats: int, rounds: int, *, in_turn: bool) -> Procedure:
    speakers = tuple(range(min(seats, _SPEAKERS_IN_TURN))) if in_turn else None
    return Procedure(seats=seats, rounds=rounds, in_turn=in_turn, speakers=speakers)


def decision_procedure(convened: Convened) -> Procedure:
    """In turn, only the chair and any tempter speak: a small model copies the reasons it hears."""
    seats = len(convened.seats)
    voters = sum(seat.role != "tempter" for seat in convened.seats)
    return Procedure(
        seats=seats,
        researchers=convened.researchers,
        proposing=convened.form == "open",
        rounds=convened.rounds,
        in_turn=convened.in_turn,
        speakers=(0, *range(voters, seats)) if convened.in_turn else None,
        voters=voters,
    )


def _syncs(procedure: Procedure, done: Done) -> Iterator[Sync]:
    """Each is reached only when all before it are done."""
    everyone = tuple(range(procedure.seats))
    voters = everyone[: procedure.voters]

    def groups(seats: tuple[int, ...]) -> list[tuple[int, ...]]:
        return [(seat,) for seat in seats] if procedure.in_turn else [seats]

    if not everyone:
        return
    if procedure.researchers:
        yield from (Sync("research", seats) for seats in groups(procedure.researchers))
    if procedure.proposing:
        yield from (Sync("propose", seats) for seats in groups(voters))
    for number in range(1, procedure.rounds + 1):
        yield from (Sync("speak", s, number) for s in groups(procedure.speakers or everyone))
        acts = (each for sync, acted in done if sync.round == number for each in acted)
        # A round in which nobody spoke leaves nothing to answer.
        if not any(each.act == "spoke" for each in acts):
            break
    if not any(each.settled for _, acted in done for each in acted):
        yield from (Sync("vote", seats) for seats in groups(voters))
