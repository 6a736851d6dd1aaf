"""The one reducer behind the rules: live ticks, replays, forks and simulations all read it."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import singledispatchmethod
from typing import Any

from contract import events as e
from contract.hooks import HOOK_OUTCOMES, outcome_as_seen
from contract.parameters import Parameters
from contract.steps import Allocation
from contract.tasks import MODERATORS_DROPS
from contract.views import VerdictView
from mind import closing, roster
from mind.agenda import TickInputs, ideas_as_seen
from mind.closing import ClosedBallot
from mind.pool import Assessment, Pool, PooledIdea
from mind.roster import Member
from mind.saved_state import AgentState, Idea, PastVerdict, SavedState


class WorldState:
    """What the rules need to know of the world, built up one event at a time."""

    def __init__(self, state: SavedState | None = None, kept: Container[str] | None = None) -> None:
        """Closed ideas are forgotten, but for those that are `kept`: by default, all."""
        self.state = state or SavedState()
        self._kept = kept
        self._pool = Pool(map(self._pooled, self.state.pool))
        self._seated: dict[str, e.CommitteeSeated] = {}
        self._votes: dict[str, Sequence[e.OpenedVote]] = {}

    @property
    def parameters(self) -> Parameters:
        if self.state.parameters is None:
            raise LookupError("no event has configured the world")
        return self.state.parameters

    @property
    def pool(self) -> Sequence[str]:
        return list(self._pool)

    def saved(self) -> SavedState:
        return replace(self.state, pool=list(self._pool))

    @classmethod
    def event_types(cls) -> list[str]:
        """Those that change it."""
        handled = tuple(vars(cls)["_apply"].dispatcher.registry.keys() - {object})
        return [name for name, kind in e.PAYLOAD_TYPES.items() if issubclass(kind, handled)]

    def apply(self, event: e.Payload, seq: int = 0) -> None:
        # Calling `_apply` itself would build a new wrapper for each event.
        vars(WorldState)["_apply"].dispatcher.dispatch(type(event))(self, event, seq)

    def tick_inputs(self, opened: e.TickOpened) -> TickInputs:
        active = {name: m for name, m in sorted(self.state.members.items()) if m.active}
        values, gain = [m.values for m in active.values()], self.parameters.triage.gain
        return TickInputs(
            opened=opened,
            parameters=self.parameters,
            roster=active,
            columns=self._pool.columns(),
            scores_milli=self._pool.scores_milli(values, gain, self._assessment),
            promotions_so_far=self.state.promotions,
            last_served=self.state.last_served,
        )

    def gone_from(self, inputs: TickInputs) -> set[str]:
        """The ideas that have left the pool since the tick opened."""
        return self._pool.gone_since(inputs.columns)

    def hook_view(self, inputs: TickInputs, natural: Allocation) -> dict[str, Any]:
        """What an agent's hook is shown: its ideas, and the verdicts since it last ran."""
        since = self.state.characters[natural.agent].hooked_tick
        outcomes = [
            outcome_as_seen(
                past.number,
                past.verdict.outcome,
                past.verdict.mean_milli,
                past.stances.get(natural.agent),
                past.features,
            )
            for past in self.state.latest
            if past.tick >= since
        ]
        return {"ideas": ideas_as_seen(inputs, natural), "outcomes": outcomes}

    def closing_events(self) -> list[e.Payload]:
        """What the rules make of the open tick, once its ballots have closed."""
        closed, shared = [], {}
        for thought in self._seated:
            idea, votes = self.state.ideas[thought], self._votes.get(thought)
            closed.append(ClosedBallot(thought, idea.kind, votes, idea.outages, idea.abandoned_by))
            for pair in roster.shared_rows({vote.agent: (0, 0) for vote in votes or ()}):
                shared[pair] = self.state.shared[" ".join(pair)]
        return closing.close_tick(
            self.state.tick, closed, self.state.members, shared, self.parameters
        )

    def payment_for(self, graded: e.TaskGraded) -> list[e.Payload]:
        stances = self.state.backings.get(graded.thought, {})
        return closing.pay_grade(
            self.state.tick, graded, stances, self.state.members, self.parameters
        )

    def _pooled(self, thought: str) -> PooledIdea:
        idea = self.state.ideas[thought]
        return PooledIdea(
            thought,
            idea.sender,
            idea.daydream,
            idea.eligible_tick,
            idea.number,
            idea.features,
            idea.hastened,
        )

    def _assessment(self, thought: str) -> Assessment:
        idea = self.state.ideas[thought]
        return idea.features, self.state.norms[idea.assessor]

    def _close(self, thought: str) -> None:
        self._pool.remove(thought)
        if idea := self.state.ideas.get(thought):
            idea.hastened = None
        if self._kept is not None and thought not in self._kept:
            self.state.ideas.pop(thought, None)

    def _change(self, agent: str, **changed: Any) -> None:
        among = self.state.members if agent in self.state.members else self.state.archived
        among[agent] = replace(among[agent], **changed)

    def _forget_pairs(self, agent: str) -> None:
        self.state.shared = {
            k: rows for k, rows in self.state.shared.items() if agent not in k.split()
        }

    @singledispatchmethod
    def _apply(self, event: e.Payload, seq: int) -> None:
        """Most events change nothing that a rule reads."""

    @_apply.register
    def _(self, event: e.ThoughtRedacted, seq: int) -> None:
        if not event.closed:
            return
        if event.thought in self._seated:
            # Its committee still has to end.
            self.state.ideas[event.thought].redacted = True
            self._pool.remove(event.thought)
        else:
            self._close(event.thought)

    @_apply.register
    def _(self, event: e.WorldConfigured, seq: int) -> None:
        self.state.parameters = event.parameters

    @_apply.register
    def _(self, event: e.RosterLoaded, seq: int) -> None:
        self.state.framings = {name: text.id for name, text in event.framings.items()}

    @_apply.register
    def _(self, event: e.AssessorCalibrated, seq: int) -> None:
        self.state.norms[event.assessor] = event.norms
        self._pool.forget_scores()

    @_apply.register
    def _(self, event: e.AgentAdmitted, seq: int) -> None:
        self.state.members[event.agent] = Member(
            event.kind, event.values, event.standing, hook=event.hook
        )
        self.state.characters[event.agent] = AgentState(event.hue, event.persona.id)

    @_apply.register
    def _(self, event: e.AgentRevised, seq: int) -> None:
        character = self.state.characters[event.agent]
        character.hue, character.persona_id = event.hue, event.persona.id
        if (self.state.archived | self.state.members)[event.agent].hook != event.hook:
            character.memory = None
        self._change(event.agent, kind=event.kind, values=event.values, hook=event.hook, faults=0)
        self._forget_pairs(event.agent)

    @_apply.register
    def _(self, event: e.AgentQuarantined, seq: int) -> None:
        self._change(event.agent, active=False)

    @_apply.register
    def _(self, event: e.AgentArchived, seq: int) -> None:
        self.state.archived[event.agent] = self.state.members.pop(event.agent)
        self._forget_pairs(event.agent)

    @_apply.register
    def _(self, event: e.AgentRevived, seq: int) -> None:
        if event.agent in self.state.archived:
            self.state.members[event.agent] = self.state.archived.pop(event.agent)
        self._change(event.agent, active=True, standing=event.standing, faults=0, low_since=None)
        self.state.characters[event.agent].memory = None

    @_apply.register
    def _(self, event: e.StandingMoved, seq: int) -> None:
        self.state.members |= closing.moved(self.state.members, event, self.parameters)

    @_apply.register
    def _(self, event: e.ThoughtInjected, seq: int) -> None:
        self.state.ideas[event.thought] = Idea(
            seq, event.sender, event.origin == "agent", event.text.id
        )

    @_apply.register
    def _(self, event: e.ThoughtAssessed, seq: int) -> None:
        idea = self.state.ideas[event.thought]
        idea.kind = event.kind
        idea.form, idea.about = event.form, event.about
        idea.assessor = event.assessor
        idea.features = event.features
        self._pool.put(self._pooled(event.thought))

    @_apply.register
    def _(self, event: e.IdeaRaised, seq: int) -> None:
        self._pool.put(self._pooled(event.thought))

    @_apply.register
    def _(self, event: e.IdeaHastened | e.IdeaUnhastened, seq: int) -> None:
        if idea := self.state.ideas.get(event.thought):
            idea.hastened = seq if isinstance(event, e.IdeaHastened) else None
        if event.thought in self._pool:
            self._pool.put(self._pooled(event.thought))

    @_apply.register
    def _(self, event: e.IdeaReturned, seq: int) -> None:
        self.state.ideas[event.thought].eligible_tick = event.eligible_tick
        if self.state.ideas[event.thought].redacted:
            return self._close(event.thought)
        self._pool.put(self._pooled(event.thought))

    @_apply.register
    def _(
        self,
        event: e.ThoughtRefused | e.ThoughtWithdrawn | e.ThoughtDropped | e.IdeaExpired,
        seq: int,
    ) -> None:
        self._close(event.thought)

    @_apply.register
    def _(self, event: e.TickOpened, seq: int) -> None:
        self.state.tick, self._seated, self._votes = event.tick, {}, {}

    @_apply.register
    def _(self, event: e.TickTriaged, seq: int) -> None:
        for agent, hook in event.hooks.items():
            self._change(agent, faults=self.state.members[agent].faults + 1 if hook.fault else 0)
            if not hook.fault:
                character = self.state.characters[agent]
                character.memory = hook.memory or character.memory
                character.hooked_tick = event.tick

    @_apply.register
    def _(self, event: e.CommitteeSeated, seq: int) -> None:
        self._seated[event.thought] = event
        sender = self.state.ideas[event.thought].sender
        self.state.promotions = self.state.last_served[sender] = event.promotion

    @_apply.register
    def _(self, event: e.BallotVoided, seq: int) -> None:
        self.state.ideas[event.thought].outages.append(event.outage)

    @_apply.register
    def _(self, event: e.VoteRevealed, seq: int) -> None:
        self._votes[event.thought] = event.votes
        scores = {seat.agent: seat.score_milli for seat in self._seated[event.thought].seats}
        rows = roster.shared_rows(
            {vote.agent: (vote.stance, scores[vote.agent]) for vote in event.votes}
        )
        for pair, row in rows.items():
            earlier = self.state.shared.get(" ".join(pair), [])
            self.state.shared[" ".join(pair)] = [row, *earlier[: roster.SHARED_BALLOTS - 1]]

    @_apply.register
    def _(self, event: e.VerdictReached, seq: int) -> None:
        idea = self.state.ideas[event.thought]
        idea.verdict = verdict_of(event).for_form(idea.form)
        stances = {vote.agent: vote.stance for vote in self._votes[event.thought]}
        if idea.verdict.outcome == "abandoned":
            idea.abandoned_by = stances
        elif idea.kind == "change":
            self.state.backings[event.thought] = stances
        past = PastVerdict(event.tick, idea.number, idea.verdict, stances, idea.features)
        self.state.latest = [*self.state.latest, past][-HOOK_OUTCOMES:]
        self._close(event.thought)

    @_apply.register
    def _(self, event: e.TaskGraded | e.TaskDropped | e.TaskRejected, seq: int) -> None:
        # The owner may overturn a moderator, and the change is then graded like any other.
        if not (isinstance(event, e.TaskDropped) and event.reason in MODERATORS_DROPS):
            self.state.backings.pop(event.thought, None)


def verdict_of(event: e.VerdictReached) -> VerdictView:
    counts = event.model_dump(include=set(VerdictView.model_fields))
    return VerdictView(outcome=event.event_type.removeprefix("idea."), **counts)
