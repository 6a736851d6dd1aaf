"""Runs a bundle on from one tick with something changed. Thoughts arrive as they did."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from contract import events as e
from contract.parameters import RULES_VERSION
from contract.research import Compared, ForkOrder
from contract.views import VerdictView
from domains.decisions.requests import voice_named
from domains.models.service import Broker
from domains.research.bundle.reading import Bundle
from domains.research.fork_changes import apply_change, with_numbers
from domains.research.laboratory import Laboratory
from mind.assignment import assign
from mind.replay_verifier import is_ruled
from mind.world_state import WorldState, verdict_of
from substrate.runners.interpreter import Interpreter

# For ideas that a change has only delayed.
_TICKS_TO_CATCH_UP: Final = 20
_SET_BY_A_TICK: Final = {
    "committee.seats": "seats",
    "committee.rounds": "rounds",
    "pool.promotions_per_tick": "promotions",
}


@dataclass
class _Original:
    """What happened from the fork on."""

    inputs: list[tuple[e.Payload, int]] = field(default_factory=list)
    verdicts: dict[str, VerdictView] = field(default_factory=dict)
    seats: dict[tuple[int, str], Sequence[e.SeatTaken]] = field(default_factory=dict)
    recalled: dict[tuple[int, str], Sequence[str]] = field(default_factory=dict)


class Fork:
    def __init__(
        self, order: ForkOrder, bundle: Bundle, broker: Broker, sandbox: Interpreter
    ) -> None:
        self._order = order
        state, enclosed = bundle.start()
        texts = {name: text.body for name, text in enclosed.texts.items()}
        model = order.change.model
        self.laboratory = Laboratory(
            WorldState(state),
            texts,
            dict(enclosed.blobs),
            broker,
            sandbox,
            reseed=order.resample,
            model=model and voice_named(model, broker.models).name,
            temperature=order.change.temperature,
        )
        self.ticks = 0
        with bundle.following():
            self._original = self._read(bundle)
        self._verdicts: dict[str, VerdictView] = {}

    async def run(self) -> list[Compared]:
        lab, change = self.laboratory, self._order.change
        apply_change(change, lab.world_state, lab.texts, lab.blobs)
        busiest = None
        for event, seq in self._original.inputs:
            if isinstance(event, e.TickOpened):
                busiest = event if event.promotions else busiest
                await self._tick(event)
            elif isinstance(event, e.WorldConfigured):
                lab.world_state.apply(
                    e.WorldConfigured(parameters=with_numbers(event.parameters, change.parameters))
                )
            elif isinstance(event, e.TaskGraded):
                for each in (*lab.world_state.payment_for(event), event):
                    lab.world_state.apply(each)
            elif self._still_applies(event):
                lab.world_state.apply(event, seq)
        for _ in range(_TICKS_TO_CATCH_UP):
            ideas = lab.world_state.state.ideas
            delayed = (self._original.verdicts.keys() - self._verdicts.keys()).intersection(
                lab.world_state.pool
            )
            if not busiest or not any(ideas[thought].text_id in lab.texts for thought in delayed):
                break
            await self._tick(busiest)
        return [self._compared(thought) for thought in self._original.verdicts | self._verdicts]

    def _read(self, bundle: Bundle) -> _Original:
        lab, original, order = self.laboratory, _Original(), self._order
        for entry in bundle.entries():
            event, call = entry.payload, entry.enclosed.call
            if isinstance(event, e.TickOpened):
                opened = event
                if order.ticks and event.tick >= order.at + order.ticks:
                    break
            lab.texts |= {name: text.body for name, text in entry.enclosed.texts.items()}
            lab.blobs |= entry.enclosed.blobs
            if not original.inputs and not (
                isinstance(event, e.TickOpened) and event.tick == order.at
            ):
                lab.world_state.apply(event, entry.event.seq)
            elif isinstance(event, e.CallRecorded):
                if call and not order.resample:
                    model = f"{event.provider}/{event.model}"
                    lab.record.add(model, call.request, event.outcome, call.reply or "")
            elif isinstance(event, e.VerdictReached):
                original.verdicts[event.thought] = verdict_of(event)
            elif isinstance(event, e.CommitteeEvent):
                self._note_committee(event, original)
                self._note_if_unrepeatable(event, opened, original)
            elif not is_ruled(event):
                original.inputs.append((event, entry.event.seq))
        # Last, so that they answer only what the bundle itself does not.
        for kept in () if order.resample else bundle.fork_calls():
            lab.record.add(kept.model, kept.request, "ok", kept.reply)
        return original

    def _note_committee(self, event: e.CommitteeEvent, original: _Original) -> None:
        lab, where = self.laboratory, (event.tick, event.thought)
        match event:
            case e.CommitteeSeated():
                original.seats[where], original.recalled[where] = event.seats, event.recalled
                lab.ballots[where] = ()
            case e.AsideRelayed():
                lab.paid_remarks.setdefault(event.thought, []).append(event)
            case e.VoteRevealed():
                lab.ballots[where] = event.votes
            case e.BallotVoided(outage=True):
                lab.outages.add(where)

    def _note_if_unrepeatable(
        self, event: e.CommitteeEvent, opened: e.TickOpened, original: _Original
    ) -> None:
        where = event.tick, event.thought
        asks_the_same = not (self._order.resample or self._order.change.alters_every_call)
        if (seats := original.seats.get(where)) is None or not asks_the_same:
            return
        lacks_an_answer = isinstance(event, e.BallotVoided | e.RemarkMissed) or (
            isinstance(event, e.VoteRevealed) and len(event.votes) != len(seats)
        )
        if lacks_an_answer or opened.rules_version != RULES_VERSION:
            self.laboratory.unrepeatable[where] = seats, opened.rounds

    def _still_applies(self, event: e.Payload) -> bool:
        state, change = self.laboratory.world_state.state, self._order.change
        if isinstance(event, e.IdeaRaised):
            verdict = state.ideas[event.thought].verdict
            return verdict is not None and verdict.outcome == "abandoned"
        if not event.event_type.startswith("agent."):
            return True
        agent = vars(event)["agent"]
        if agent in change.removed or any(agent == each.name for each in change.edited):
            return False
        if isinstance(event, e.AgentRevived):
            return agent not in state.members or not state.members[agent].active
        return isinstance(event, e.AgentDefined) or agent in state.members

    async def _tick(self, recorded: e.TickOpened) -> None:
        world_state, numbers = self.laboratory.world_state, self._order.change.parameters
        voiced = {agent for agents in recorded.assignment.values() for agent in agents}
        models = [
            card for card in world_state.parameters.models if card.name in recorded.assignment
        ]
        newcomers = assign(
            sorted(world_state.state.members.keys() - voiced),
            models,
            {},
            world_state.parameters.seed,
        )
        changed = {
            field: numbers[name]
            for name, field in _SET_BY_A_TICK.items()
            if name in numbers and recorded.promotions
        }
        assignment = {
            model: (*agents, *newcomers.get(model, ()))
            for model, agents in recorded.assignment.items()
        }
        opened = recorded.model_copy(
            update=changed | {"tick": world_state.state.tick + 1, "assignment": assignment}
        )
        closing = await self.laboratory.tick(opened, self._original.recalled)
        self._verdicts |= {
            each.thought: verdict_of(each) for each in closing if isinstance(each, e.VerdictReached)
        }
        self.ticks += 1

    def _compared(self, thought: str) -> Compared:
        recorded = self._original.verdicts.get(thought)
        forked = self._verdicts.get(thought)
        lab = self.laboratory
        form = lab.world_state.state.ideas[thought].form
        recorded, forked = (each and each.for_form(form) for each in (recorded, forked))
        return Compared(
            thought=thought,
            text=lab.texts.get(lab.world_state.state.ideas[thought].text_id),
            recorded=recorded,
            forked=forked,
            changed=recorded is not None
            and forked is not None
            and _gist(recorded) != _gist(forked),
        )


def _gist(verdict: VerdictView) -> tuple[str, bool]:
    """A question is always answered, so there it is the side that counts."""
    return (
        verdict.outcome,
        verdict.outcome == "answered" and not verdict.in_words and verdict.mean_milli > 0,
    )
