"""Who leaves the roster, and the bounds within which it stays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Final

from contract.events import AgentArchived, AgentQuarantined
from contract.parameters import Parameters, RosterRules
from contract.vocabulary import AgentKind
from mind.correlation import correlation_milli

SHARED_BALLOTS: Final = 30
_TWIN_STANCES_MILLI: Final = 950
_TWIN_SCORES_MILLI: Final = 900

# For two agents in name order, their latest shared ballots: both stances, then both scores.
Shared = Mapping[tuple[str, str], Sequence[Sequence[int]]]


@dataclass(frozen=True)
class Member:
    """An agent that is not archived."""

    kind: AgentKind
    values: Mapping[str, int]
    standing: int
    active: bool = True
    hook: str | None = None
    faults: int = 0
    # The tick at which its standing last fell under the low mark, while it stays there.
    low_since: int | None = None


def low_since(earlier: int | None, standing: int, tick: int, rules: RosterRules) -> int | None:
    if standing >= rules.low_standing:
        return None
    return tick if earlier is None else earlier


def may_leave(kind: AgentKind, kinds: Sequence[AgentKind], parameters: Parameters) -> bool:
    least = max(parameters.roster.least, parameters.committee.seats)
    return len(kinds) > least and kinds.count(kind) > 1


def are_twins(shared: Sequence[Sequence[int]]) -> bool:
    return (
        len(shared) >= SHARED_BALLOTS
        and correlation_milli([(row[0], row[1]) for row in shared]) >= _TWIN_STANCES_MILLI
        and correlation_milli([(row[2], row[3]) for row in shared]) >= _TWIN_SCORES_MILLI
    )


def shared_rows(seated: Mapping[str, tuple[int, int]]) -> dict[tuple[str, str], list[int]]:
    """Given each voter's stance and score, the row that this ballot adds for each pair."""
    return {
        (one, other): [seated[one][0], seated[other][0], seated[one][1], seated[other][1]]
        for one, other in combinations(sorted(seated), 2)
    }


def departures(
    tick: int, members: Mapping[str, Member], shared: Shared, parameters: Parameters
) -> list[AgentQuarantined | AgentArchived]:
    active = {name: member for name, member in sorted(members.items()) if member.active}
    gone: list[AgentQuarantined | AgentArchived] = []
    for name, member in list(active.items()):
        # A committee can sit beside a faulty hook, and cannot without its seats.
        if (
            member.faults >= parameters.roster.hook_faults
            and len(active) > parameters.committee.seats
        ):
            gone.append(AgentQuarantined(agent=name, reason="hook_faults"))
            del active[name]
    for archived in _to_archive(tick, dict(active), sorted(shared.items()), parameters.roster):
        kinds = [member.kind for member in active.values()]
        both_here = {archived.agent, archived.rival or archived.agent} <= active.keys()
        if both_here and may_leave(active[archived.agent].kind, kinds, parameters):
            gone.append(archived)
            del active[archived.agent]
    return gone


def _to_archive(
    tick: int,
    active: Mapping[str, Member],
    shared: Iterable[tuple[tuple[str, str], Sequence[Sequence[int]]]],
    rules: RosterRules,
) -> Iterator[AgentArchived]:
    for name, member in active.items():
        if member.low_since is not None and tick - member.low_since >= rules.low_ticks:
            yield AgentArchived(agent=name, reason="low_standing")
    for pair, rows in shared:
        if are_twins(rows) and all(name in active for name in pair):
            stronger, weaker = sorted(pair, key=lambda name: -active[name].standing)
            yield AgentArchived(agent=weaker, reason="redundant", rival=stronger)
