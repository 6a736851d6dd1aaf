"""Holds a log against the rules: whatever they decide, it works out again and compares."""

from collections import Counter, deque
from functools import cache
from typing import Any, Final

from contract import events as e
from contract.chain import ballot_id, commitment
from mind.agenda import TickInputs, draw_agenda
from mind.ballot import has_quorum
from mind.world_state import WorldState

# When a rule changes, the earlier one stays, and is chosen here by a tick's recorded version.
# Version 2 changed how seats are asked and how a decision is found. A replay works out neither.
RULES_VERSIONS: Final = (1, 2)
_SHOWN_CHARS: Final = 200


class Divergence(Exception):
    """The log differs from what the rules give."""


def is_ruled(event: e.Payload) -> bool:
    """Whether the rules decide it. All else is an input: a thought, a reply or an owner's act."""
    if not _may_be_ruled(type(event)):
        return False
    match event:
        case e.AgentArchived():
            return event.reason != "retired"
        case e.AgentQuarantined():
            return event.reason != "invalid"
    return True


@cache
def _may_be_ruled(kind: type) -> bool:
    by_a_tick = e.TickTriaged | e.CommitteeSeated | e.IdeaExpired | e.IdeaReturned | e.TickCompleted
    of_agents = e.StandingMoved | e.AgentArchived | e.AgentQuarantined
    return issubclass(kind, by_a_tick | e.VerdictReached | of_agents)


class ReplayVerifier:
    """Works out each rule's result again, and compares it with the log's."""

    def __init__(self, world_state: WorldState) -> None:
        self.world_state = world_state
        self.checked: Counter[str] = Counter()
        self._inputs: TickInputs | None = None
        self._expected: deque[e.Payload] = deque()
        # By open ballot, each seat's commitment once it has one.
        self._ballots: dict[str, dict[str, str | None]] = {}

    def follow(self, event: e.Payload, seq: int) -> None:
        """Raises Divergence."""
        if self._expected or is_ruled(event):
            self._expected = self._expected or deque(self._ruling(event))
            _compare(self._expected.popleft(), event)
            self.checked[event.event_type] += 1
        match event:
            case e.VoteCast() | e.VoteRevealed() | e.BallotVoided():
                self._check_ballot(event)
            case e.CommitteeSeated():
                self._ballots[event.thought] = {seat.agent: None for seat in event.seats}
            case e.TickOpened():
                self._open(event, seq)
            case e.TickCompleted():
                self._inputs = None
            case e.TaskGraded():
                self._expected = deque(self.world_state.payment_for(event))
        self.world_state.apply(event, seq)

    def _open(self, opened: e.TickOpened, seq: int) -> None:
        if opened.rules_version not in RULES_VERSIONS:
            raise Divergence(
                f"it ran on rules version {opened.rules_version}, which needs a newer Human42"
            )
        if self._inputs or (opened.tick, opened.position) != (
            self.world_state.state.tick + 1,
            seq - 1,
        ):
            raise Divergence("it opens out of turn")
        self._inputs = self.world_state.tick_inputs(opened)

    def _ruling(self, event: e.Payload) -> list[e.Payload]:
        if (inputs := self._inputs) is None or self._ballots:
            raise Divergence("no rule calls for it here")
        if not isinstance(event, e.TickTriaged):
            return self.world_state.closing_events()
        gone = self.world_state.gone_from(inputs)
        agenda = draw_agenda(inputs, list(inputs.natural.values()), event.hooks, gone)
        return [agenda.triaged, *agenda.seated, *agenda.expired]

    def _check_ballot(self, event: e.VoteCast | e.VoteRevealed | e.BallotVoided) -> None:
        seats = self._ballots.get(event.thought, {})
        cast = {agent: sealed for agent, sealed in seats.items() if sealed}
        if isinstance(event, e.VoteCast):
            if event.agent not in seats or event.agent in cast:
                raise Divergence(f"{event.agent} has no vote to cast")
            seats[event.agent] = event.commitment
            return
        if has_quorum(len(cast), len(seats)) != isinstance(event, e.VoteRevealed):
            raise Divergence(f"{len(cast)} of {len(seats)} seats voted")
        if isinstance(event, e.VoteRevealed):
            ballot = ballot_id(event.tick, event.thought)
            opened = [(vote.agent, _commitment(ballot, vote)) for vote in event.votes]
            if sorted(opened) != sorted(cast.items()):
                raise Divergence("the votes revealed are not those that were cast")
            self.checked["votes"] += len(opened)
        del self._ballots[event.thought]


def _commitment(ballot: str, vote: e.OpenedVote) -> str:
    sealed = {name: getattr(vote, name) for name in ("agent", "stance", "forecast", "salt")}
    return commitment(ballot=ballot, rationale_digest=vote.rationale.digest, **sealed)


def _compare(expected: e.Payload, logged: e.Payload) -> None:
    if type(expected) is not type(logged):
        raise Divergence(f"the rules give {expected.event_type} here")
    # What memory brought to mind came from a model, and so is an input.
    for name in (name for name in vars(logged) if name != "recalled"):
        if getattr(expected, name) != getattr(logged, name):
            ours, theirs = (_shown(each, name) for each in (expected, logged))
            raise Divergence(f"its {name} is {theirs}, and the rules give {ours}")


def _shown(event: e.Payload, name: str) -> str:
    value: Any = event.model_dump(mode="json", by_alias=False)[name]
    return ascii(value)[:_SHOWN_CHARS]
