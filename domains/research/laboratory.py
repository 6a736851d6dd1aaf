"""Ticks and committees off the record: the real rules, prompts and broker, on a state in memory."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Final

from contract import events as e
from contract.chain import sha256_hex
from contract.hooks import HookResult
from contract.steps import Acted, Allocation
from contract.text import Untrusted
from contract.vocabulary import OUTAGES, Failure
from domains.models.service import Broker
from domains.research.fork_changes import EDITED
from domains.research.recorded_session import NotRecorded, RecordedSession
from domains.roster.hook_calls import NO_MEMORY, HookFaulted, run_hook
from mind.agenda import Agenda, TickInputs, draw_agenda
from mind.ballot import has_quorum, voided_by_outage
from mind.brief import Brief, CommitteeFacts, Remembered
from mind.chance import sampling_seed
from mind.conversation import Heard
from mind.deliberation import Sync, committee_procedure, deliberate, sits_in_turn
from mind.world_state import WorldState
from substrate.llm.call_context import CallContext
from substrate.llm.dialects import model_of
from substrate.llm.failures import NoAnswer
from substrate.llm.model import Model
from substrate.llm.replies import Parsed
from substrate.runners.interpreter import Interpreter
from substrate.settings.models import Provider
from substrate.settings.registry import Pair
from substrate.together import together

_NOWHERE: Final = Provider(name="record", base_url="http://record.invalid")
_UNKEPT: Final = e.TextRef(id="", digest="")


class Outage(Exception):
    """A result with seats missing for this reason would say nothing about the committee."""

    def __init__(self, reason: Failure) -> None:
        self.reason: Failure = reason


@dataclass
class Laboratory:
    """Runs ticks and committees on a state in memory, for forks and evaluations."""

    world_state: WorldState
    texts: dict[str, Untrusted]
    blobs: dict[str, str]
    broker: Broker
    sandbox: Interpreter
    record: RecordedSession = field(default_factory=RecordedSession)
    # By tick and thought, the recorded ballots. They stand in where the words are gone.
    ballots: dict[tuple[int, str], Sequence[e.OpenedVote]] = field(default_factory=dict)
    # By thought, the visitors' remarks that its recorded committees heard.
    paid_remarks: dict[str, list[e.AsideRelayed]] = field(default_factory=dict)
    # By tick and thought, the seats and rounds of committees that the record cannot answer for:
    # earlier rules put other words to them, or a seat did not answer.
    unrepeatable: dict[tuple[int, str], tuple[Sequence[e.SeatTaken], int]] = field(
        default_factory=dict
    )
    # By tick and thought, the ballots that an outage made void.
    outages: set[tuple[int, str]] = field(default_factory=set)
    # Above 0, it picks other sampling seeds.
    reseed: int = 0
    # If given, it voices every seat.
    model: str | None = None
    temperature: float | None = None
    purse: str = "laboratory"
    tally: Counter[str] = field(default_factory=Counter)

    async def tick(
        self, opened: e.TickOpened, recalled: Mapping[tuple[int, str], Sequence[str]]
    ) -> list[e.Payload]:
        """Returns the events that closed it."""
        agenda = await self.seat(opened)
        seated = [
            c.model_copy(update={"recalled": recalled.get((self._recorded_tick(c), c.thought), ())})
            for c in agenda.seated
        ]
        for event in (opened, agenda.triaged, *seated, *agenda.expired):
            self.world_state.apply(event)
        for ballot in await together(self.sit(each, opened.rounds) for each in seated):
            self.world_state.apply(ballot)
        closing = self.world_state.closing_events()
        for event in closing:
            self.world_state.apply(event)
        return closing

    async def seat(self, opened: e.TickOpened) -> Agenda:
        inputs, ideas = self.world_state.tick_inputs(opened), self.world_state.state.ideas
        natural = [inputs.natural[agent] for agent in inputs.roster]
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
        return draw_agenda(inputs, natural, hooks, unreadable)

    async def sit(self, seated: e.CommitteeSeated, rounds: int) -> e.VoteRevealed | e.BallotVoided:
        if self._keeps_its_votes(seated, rounds):
            return self._as_recorded(seated)
        facts = self._facts(seated)
        said, votes, blocked = list(facts.said), list[e.OpenedVote](), list[Failure]()

        async def speak(brief: Brief, call_context: CallContext, number: int) -> Acted:
            answer = await self.ask(lambda model: model.remark(brief), brief, call_context)
            if isinstance(answer, NoAnswer) or not (remark := answer[1]).text:
                return Acted(act="passed")
            said.append(Heard(brief.agent, number, remark.move, remark.to, "", remark.text))
            return Acted(act="spoke")

        async def vote(brief: Brief, call_context: CallContext, number: int) -> Acted:
            answer = await self.ask(lambda model: model.vote(brief), brief, call_context)
            if isinstance(answer, NoAnswer):
                blocked.append(answer.reason)
                return Acted(act="blocked")
            model, cast = answer
            numbers = {"stance": cast.stance, "forecast": cast.forecast}
            votes.append(
                e.OpenedVote(agent=brief.agent, model=model, rationale=_UNKEPT, salt="", **numbers)
            )
            return Acted(act="voted")

        def run_sync(sync: Sync) -> Awaitable[list[Acted]]:
            act, known = speak if sync.act == "speak" else vote, replace(facts, said=said)
            briefs = [self._brief(known, seated.seats[n], sync.round) for n in sync.seats]
            return together(
                act(b, self._call_context(seated, b, sync.round), sync.round) for b in briefs
            )

        seats = len(seated.seats)
        await deliberate(committee_procedure(seats, rounds, in_turn=facts.in_turn), run_sync)
        where = {"tick": seated.tick, "thought": seated.thought}
        if has_quorum(len(votes), seats):
            votes.sort(key=lambda each: facts.agents.index(each.agent))
            return e.VoteRevealed(**where, votes=votes)
        outage = voided_by_outage(len(votes), blocked, seats)
        return e.BallotVoided(**where, cast=len(votes), seats=seats, outage=outage)

    async def ask(
        self,
        question: Callable[[Model], Awaitable[Parsed]],
        brief: Brief,
        call_context: CallContext,
    ) -> tuple[str, Parsed] | NoAnswer:
        failed = None
        cards = self.broker.models if self.model else self.world_state.parameters.models
        for card in sorted(cards, key=lambda card: card.name != brief.model):
            try:
                if "agent" in card.roles and call_context.allows(card):
                    answer = card.name, await question(model_of(self.record, Pair(card, _NOWHERE)))
                    self.tally["recorded"] += 1
                    return answer
            except NotRecorded:
                continue
            except NoAnswer as failure:
                failed = failed or (failure if card.name == brief.model else None)
        try:
            if failed is None or failed.reason == "too_long":
                answer = await self.broker.first_answer(call_context, question, brief.model)
                self.tally["new"] += 1
                return answer
        except NoAnswer as failure:
            stop_at_outage(failure)
            failed = failure
        self.tally["blocked"] += 1
        return failed

    def _recorded_tick(self, seated: e.CommitteeSeated) -> int:
        """Of the thought's first recorded committee that is not earlier than this, or its last."""
        sat = sorted(tick for tick, thought in self.ballots if thought == seated.thought)
        return next((each for each in sat if each >= seated.tick), max(sat, default=0))

    def _paid_remarks(self, seated: e.CommitteeSeated) -> list[Heard]:
        last_round = self.world_state.parameters.committee.rounds
        return [
            Heard.from_visitor(min(each.round, last_round), "", self.texts[each.text.id])
            for each in self.paid_remarks.get(seated.thought, ())
            if each.tick == self._recorded_tick(seated) and each.text.id in self.texts
        ]

    def _keeps_its_votes(self, seated: e.CommitteeSeated, rounds: int) -> bool:
        """If its words are gone, or if it cannot be repeated and nothing about it has changed."""
        state = self.world_state.state
        edited = (state.characters[s.agent].persona_id.startswith(EDITED) for s in seated.seats)
        same = self.unrepeatable.get((seated.tick, seated.thought)) == (seated.seats, rounds)
        return state.ideas[seated.thought].text_id not in self.texts or (same and not any(edited))

    def _as_recorded(self, seated: e.CommitteeSeated) -> e.VoteRevealed | e.BallotVoided:
        """To skip it would renumber every later promotion, and so draw other committees."""
        agents = {seat.agent for seat in seated.seats}
        votes = [vote for vote in self.ballots[seated.tick, seated.thought] if vote.agent in agents]
        where = {"tick": seated.tick, "thought": seated.thought}
        if has_quorum(len(votes), len(agents)):
            return e.VoteRevealed(**where, votes=votes)
        outage = (seated.tick, seated.thought) in self.outages
        return e.BallotVoided(**where, cast=len(votes), seats=len(agents), outage=outage)

    def _facts(self, seated: e.CommitteeSeated) -> CommitteeFacts:
        state, parameters = self.world_state.state, self.world_state.parameters
        idea = state.ideas[seated.thought]
        earlier = ((name, state.ideas.get(name)) for name in seated.recalled)
        voices = [self.model or seat.model for seat in seated.seats]
        return CommitteeFacts(
            thought=self.texts[idea.text_id],
            text_id=idea.text_id,
            kind=idea.kind,
            form=idea.form,
            about=idea.about,
            agents=[seat.agent for seat in seated.seats],
            in_turn=sits_in_turn(voices, self.broker.models if self.model else parameters.models),
            said=self._paid_remarks(seated),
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
            guidance=self.texts.get(state.framings.get("conversation", "")),
            promotion=seated.promotion,
            seed=parameters.seed,
            rounds=parameters.committee.rounds,
        )

    def _brief(self, facts: CommitteeFacts, seat: e.SeatTaken, speaking_round: int) -> Brief:
        persona_id = self.world_state.state.characters[seat.agent].persona_id
        brief = facts.brief(
            seat.agent, self.texts[persona_id], persona_id, self.model or seat.model, speaking_round
        )
        seed = (
            sampling_seed(self.reseed, brief.sampling_seed) if self.reseed else brief.sampling_seed
        )
        return replace(brief, sampling_seed=seed, temperature=self.temperature)

    def _call_context(
        self, seated: e.CommitteeSeated, brief: Brief, speaking_round: int
    ) -> CallContext:
        return CallContext(
            f"{self.purse}/{seated.tick}/{seated.thought}/{speaking_round}/{brief.agent}",
            "agent",
            "decisions",
            thought=seated.thought,
            tick=seated.tick,
            agent=brief.agent,
            funding="begun",
            purse=self.purse,
            only_models=[self.model] if self.model else (),
        )

    async def _hook(self, source: str, inputs: TickInputs, natural: Allocation) -> HookResult:
        character = self.world_state.state.characters[natural.agent]
        memory = self.blobs[character.memory].encode() if character.memory else NO_MEMORY
        try:
            view = self.world_state.hook_view(inputs, natural)
            reacted = await run_hook(self.sandbox, source, view, memory)
        except HookFaulted as faulted:
            return HookResult(fault=faulted.fault)
        self.blobs[digest := sha256_hex(reacted.memory)] = reacted.memory.decode()
        return HookResult(moves_milli=reacted.moves_milli, memory=digest)


def stop_at_outage(failure: NoAnswer) -> None:
    if failure.reason in OUTAGES:
        raise Outage(failure.reason) from None
