"""Ticks and committees off the record: the real rules, prompts and broker, on a state in memory."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from contract import events as e
from contract.chain import sha256_hex
from contract.hooks import HookResult, outcome_as_seen
from contract.steps import Allocation
from contract.text import Untrusted
from contract.vocabulary import OUTAGES, Failure
from mind.ballot import has_quorum, voided_by_outage
from mind.chance import sampling_seed
from mind.chronicle import Chronicle
from mind.conversation import Heard, reading_order
from mind.docket import Docket, TickInputs, attend, draw_docket, ideas_as_seen
from substrate.broker import broker as asking
from substrate.broker.failures import NoAnswer
from substrate.broker.line import Line
from substrate.broker.replies import Parsed
from substrate.broker.together import together
from substrate.research.record import NotRecorded, Record
from substrate.sandbox.hooks import NO_MEMORY, HookFaulted, HookSandbox
from substrate.settings.models import Provider
from substrate.settings.registry import Pair
from substrate.store.briefs import Brief
from substrate.store.calls import Errand
from substrate.store.memory import Remembered

Question = Callable[[Brief, Line, Pair], Awaitable[Parsed]]

_NOWHERE: Final = Provider(name="record", base_url="http://record.invalid")
_UNKEPT: Final = e.TextRef(id="", digest="")


class Outage(Exception):
    """A result with seats missing for this reason would say nothing about the committee."""

    def __init__(self, reason: Failure) -> None:
        self.reason: Failure = reason


@dataclass
class Laboratory:
    chronicle: Chronicle
    texts: dict[str, Untrusted]
    blobs: dict[str, str]
    broker: asking.Broker
    sandbox: HookSandbox
    record: Record = field(default_factory=Record)
    # By tick and thought, the recorded ballots. They stand in where the words are gone.
    ballots: dict[tuple[int, str], Sequence[e.OpenedVote]] = field(default_factory=dict)
    # By thought, the visitors' remarks that its recorded committees heard.
    asides: dict[str, list[e.AsideRelayed]] = field(default_factory=dict)
    # Added to every sampling seed.
    reseed: int = 0
    wants_reasons: bool = True
    purse: str = "laboratory"
    tally: Counter[str] = field(default_factory=Counter)

    async def tick(
        self, opened: e.TickOpened, recalled: Mapping[str, Sequence[str]]
    ) -> list[e.Payload]:
        """Returns the events that closed it."""
        docket = await self.seat(opened)
        seated = [
            c.model_copy(update={"recalled": recalled.get(c.thought, ())}) for c in docket.seated
        ]
        for event in (opened, docket.triaged, *seated, *docket.expired):
            self.chronicle.apply(event)
        for ballot in await together(self.sit(each, opened.rounds) for each in seated):
            self.chronicle.apply(ballot)
        closing = self.chronicle.closing_events()
        for event in closing:
            self.chronicle.apply(event)
        return closing

    async def seat(self, opened: e.TickOpened) -> Docket:
        inputs, ideas = self.chronicle.tick_inputs(opened), self.chronicle.state.ideas
        natural = [attend(inputs, agent) for agent in inputs.roster]
        hooks = {
            each.agent: await self._hook(self.blobs[source], inputs, each)
            for each in natural
            if each.places and (source := inputs.roster[each.agent].hook)
        }
        unreadable = [
            idea.thought
            for idea in inputs.pool
            if ideas[idea.thought].text_id not in self.texts
            and (opened.tick, idea.thought) not in self.ballots
        ]
        return draw_docket(inputs, natural, hooks, unreadable)

    async def sit(self, seated: e.CommitteeSeated, rounds: int) -> e.VoteRevealed | e.BallotVoided:
        if self.chronicle.state.ideas[seated.thought].text_id not in self.texts:
            return self._as_recorded(seated)
        said = self._asides(seated)
        for number in range(1, rounds + 1):
            answers = await self._sync(seated, asking.remark, said, number)
            spoken = [
                Heard(agent, number, answer[1].move, answer[1].to, "", answer[1].text)
                for agent, answer in answers.items()
                if not isinstance(answer, NoAnswer) and answer[1].text
            ]
            if not spoken:
                break
            said += spoken
        ballot = await self._sync(seated, asking.vote, said, None)
        votes = [
            e.OpenedVote(
                agent=agent,
                model=cast[0],
                stance=cast[1].stance,
                forecast=cast[1].forecast,
                rationale=_UNKEPT,
                salt="",
            )
            for agent, cast in ballot.items()
            if not isinstance(cast, NoAnswer)
        ]
        where = {"tick": seated.tick, "thought": seated.thought}
        seats = len(seated.seats)
        if has_quorum(len(votes), seats):
            return e.VoteRevealed(**where, votes=votes)
        blocked = [cast.reason for cast in ballot.values() if isinstance(cast, NoAnswer)]
        outage = voided_by_outage(len(votes), blocked, seats)
        return e.BallotVoided(**where, cast=len(votes), seats=seats, outage=outage)

    async def ask(
        self, question: Question[Parsed], brief: Brief, errand: Errand
    ) -> tuple[str, Parsed] | NoAnswer:
        failed = None
        for card in sorted(
            self.chronicle.parameters.models, key=lambda card: card.name != brief.model
        ):
            try:
                if "agent" in card.roles:
                    answer = card.name, await question(brief, self.record, Pair(card, _NOWHERE))
                    self.tally["recorded"] += 1
                    return answer
            except NotRecorded:
                continue
            except NoAnswer as failure:
                failed = failed or (failure if card.name == brief.model else None)
        try:
            if failed is None or failed.reason == "too_long":
                answer = await self.broker.first_answer(
                    errand, partial(question, brief), brief.model
                )
                self.tally["new"] += 1
                return answer
        except NoAnswer as failure:
            stop_at_outage(failure)
            failed = failure
        self.tally["blocked"] += 1
        return failed

    def _asides(self, seated: e.CommitteeSeated) -> list[Heard]:
        """Those of the first recorded committee that is not earlier than this one, or the last."""
        if not (relayed := self.asides.get(seated.thought)):
            return []
        sat = sorted(tick for tick, thought in self.ballots if thought == seated.thought)
        tick = next((each for each in sat if each >= seated.tick), max(sat, default=0))
        last_round = self.chronicle.parameters.committee.rounds
        return [
            Heard.from_visitor(min(each.round, last_round), "", self.texts[each.text.id])
            for each in relayed
            if each.tick == tick and each.text.id in self.texts
        ]

    def _as_recorded(self, seated: e.CommitteeSeated) -> e.VoteRevealed | e.BallotVoided:
        """To skip it would renumber every later promotion, and so draw other committees."""
        agents = {seat.agent for seat in seated.seats}
        votes = [vote for vote in self.ballots[seated.tick, seated.thought] if vote.agent in agents]
        where = {"tick": seated.tick, "thought": seated.thought}
        if has_quorum(len(votes), len(agents)):
            return e.VoteRevealed(**where, votes=votes)
        return e.BallotVoided(**where, cast=len(votes), seats=len(agents), outage=False)

    async def _sync(
        self,
        seated: e.CommitteeSeated,
        question: Question[Parsed],
        said: Sequence[Heard],
        number: int | None,
    ) -> dict[str, tuple[str, Parsed] | NoAnswer]:
        def errand(agent: str) -> Errand:
            key = f"{self.purse}/{seated.tick}/{seated.thought}/{number}/{agent}"
            return Errand(
                key,
                "agent",
                "decisions",
                (),
                seated.thought,
                seated.tick,
                agent,
                "begun",
                purse=self.purse,
            )

        asks = (
            self.ask(question, self._brief(seated, seat, said, number), errand(seat.agent))
            for seat in seated.seats
        )
        return dict(zip((seat.agent for seat in seated.seats), await together(asks), strict=True))

    def _brief(
        self,
        seated: e.CommitteeSeated,
        seat: e.SeatTaken,
        said: Sequence[Heard],
        number: int | None,
    ) -> Brief:
        state, parameters = self.chronicle.state, self.chronicle.parameters
        idea = state.ideas[seated.thought]
        turn = number or parameters.committee.rounds + 1
        earlier = ((name, state.ideas.get(name)) for name in seated.recalled)
        return Brief(
            agent=seat.agent,
            persona=self.texts[state.characters[seat.agent].persona_id],
            model=seat.model,
            paid_for=True,
            thought=self.texts[idea.text_id],
            kind=idea.kind,
            sampling_seed=sampling_seed(
                parameters.seed + self.reseed, seated.promotion, seat.agent, turn
            ),
            colleagues=sorted(each.agent for each in seated.seats if each is not seat),
            heard=reading_order(
                said,
                reader=seat.agent,
                before_round=turn,
                seed=parameters.seed,
                promotion=seated.promotion,
            ),
            recalled=[
                Remembered(
                    name,
                    known.text_id,
                    self.texts[known.text_id],
                    known.verdict.outcome,
                    known.verdict,
                )
                for name, known in earlier
                if known and known.verdict and known.text_id in self.texts
            ],
            guidance=self.texts.get(state.framings.get("conversation", "")) if number else None,
            wants_reason=self.wants_reasons,
        )

    async def _hook(self, source: str, inputs: TickInputs, natural: Allocation) -> HookResult:
        state = self.chronicle.state
        character = state.characters[natural.agent]
        outcomes = [
            outcome_as_seen(
                past.number,
                past.verdict.outcome,
                past.verdict.mean_milli,
                past.stances.get(natural.agent),
                past.features,
            )
            for past in state.latest
            if past.tick >= character.hooked_tick
        ]
        memory = self.blobs[character.memory].encode() if character.memory else NO_MEMORY
        try:
            reacted = await self.sandbox.run(
                source, {"ideas": ideas_as_seen(inputs, natural), "outcomes": outcomes}, memory
            )
        except HookFaulted as faulted:
            return HookResult(fault=faulted.fault)
        self.blobs[digest := sha256_hex(reacted.memory)] = reacted.memory.decode()
        return HookResult(moves_milli=reacted.moves_milli, memory=digest)


def stop_at_outage(failure: NoAnswer) -> None:
    if failure.reason in OUTAGES:
        raise Outage(failure.reason) from None
