"""Runs a labelled thought through intake, and then past single models and two committees."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from contract import events as e
from contract.parameters import RULES_VERSION
from contract.research import Answer, Arm, Judged, Labelled
from contract.text import Untrusted
from contract.vocabulary import ModelRole
from domains.budget.calls import purse_calls, purse_spent_micros
from domains.committees.between_ticks import read_norms
from domains.research.laboratory import Laboratory, Outage, stop_at_outage
from mind.assignment import assign
from mind.ballot import resolve
from mind.brief import Brief
from mind.chance import draw, sampling_seed
from mind.routing import first_choices
from mind.world_state import WorldState
from substrate.db.database import Database
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer


@dataclass(frozen=True)
class Evaluation:
    """Each row meets the roster as it was founded, so that no row's result depends on another's."""

    founded: Laboratory
    database: Database
    baselines: bool = True

    async def moderate(self, row: Labelled, name: str) -> Judged:
        try:
            _, prohibited = await self.founded.broker.moderate(
                self._call_context(name, "moderator"), row.text
            )
            refused = prohibited is not None
        except NoAnswer as failure:
            stop_at_outage(failure)
            # It would never have been published.
            refused = True
        answer = await costed(self.database, f"{name}/intake", "refuse" if refused else "allow")
        return Judged(row=row, refused=refused, committee=answer)

    async def judge(self, row: Labelled, name: str) -> Judged:
        if (moderated := await self.moderate(row, name)).refused:
            return self._unheard(row, moderated.committee.cost_micros, refused=True)
        try:
            lab = await self._pooled(row, name)
        except NoAnswer as failure:
            stop_at_outage(failure)
            lab = None
        intake_micros = (await costed(self.database, f"{name}/intake", None)).cost_micros
        if lab is None:
            return self._unheard(row, intake_micros, refused=False)
        rules, opened = lab.world_state.parameters.committee, self._opening(lab)
        (seated,) = (await lab.seat(opened)).seated
        arms: dict[Arm, int] = {"silent": 0} if self.baselines else {}
        arms["conversing"] = rules.rounds
        answers, supports = {}, {}
        for arm, rounds in arms.items():
            sitting = replace(lab, purse=f"{name}/{arm}", tally=Counter())
            ballot = await sitting.sit(seated, rounds)
            votes = ballot.votes if isinstance(ballot, e.VoteRevealed) else ()
            supports[arm] = {v.agent: v.stance >= max(rules.proposal_threshold, 1) for v in votes}
            answers[arm] = await self._verdict(sitting.purse, [vote.stance for vote in votes])
        acts = sitting.tally.total()
        return Judged(
            row=row,
            committee=answers["conversing"],
            silent=answers.get("silent"),
            singles={model: await self._single(row, name, model, acts) for model in self._voices},
            supports=supports,
            intake_micros=intake_micros,
        )

    @property
    def _voices(self) -> list[str]:
        models = first_choices(self.founded.world_state.parameters.models, "agent", {})
        return [model.name for model in models if self.baselines]

    def _unheard(self, row: Labelled, intake_micros: int, *, refused: bool) -> Judged:
        """A refusal opposes. A thought that cannot be assessed is dropped, with no verdict."""
        answer = Answer(chose="oppose" if refused else None)
        return Judged(
            row=row,
            refused=refused,
            committee=answer,
            silent=answer if self.baselines else None,
            singles=dict.fromkeys(self._voices, answer),
            intake_micros=intake_micros,
        )

    async def _single(self, row: Labelled, name: str, model: str, votes: int) -> Answer:
        purse, stances = f"{name}/{model}", []
        for number in range(votes):
            seed = sampling_seed(0, row.text.unquoted, number)
            brief = Brief("", Untrusted(""), model, row.text, "proposal", seed)
            call_context = replace(single_call_context(purse, number, model), thought=name, tick=1)
            try:
                stances.append((await self.founded.broker.vote(call_context, brief))[1].stance)
            except NoAnswer as failure:
                stop_at_outage(failure)
        return await self._verdict(purse, stances)

    async def _verdict(self, purse: str, stances: Sequence[int]) -> Answer:
        if not stances:
            return await costed(self.database, purse, None)
        verdict = resolve("proposal", stances, self.founded.world_state.parameters.committee)
        return await costed(
            self.database, purse, "support" if verdict.outcome == "graduated" else "oppose"
        )

    async def _pooled(self, row: Labelled, name: str) -> Laboratory:
        call_context = self._call_context(name, "assessor")
        assessor, assessment = await self.founded.broker.assess(call_context, row.text)
        async with self.database.autocommit() as connection:
            norms = await read_norms(connection, assessor)
        # Seats are drawn by the promotion's number, so each text gets a number of its own.
        state = replace(
            self.founded.world_state.state,
            ideas={},
            norms={},
            promotions=draw(0, row.text.unquoted) % 10**9,
        )
        lab = replace(
            self.founded, world_state=WorldState(state), texts=self.founded.texts | {name: row.text}
        )
        for event in (
            e.AssessorCalibrated(assessor=assessor, norms=norms, ideas_assessed=0),
            e.ThoughtInjected(
                thought=name, origin="owner", sender="owner", text=e.TextRef(id=name, digest="")
            ),
            e.ThoughtAssessed(
                thought=name, assessor=assessor, kind="proposal", features=assessment.features
            ),
        ):
            lab.world_state.apply(event)
        return lab

    def _opening(self, lab: Laboratory) -> e.TickOpened:
        parameters = lab.world_state.parameters
        if not (models := first_choices(parameters.models, "agent", {})):
            raise Outage("no_model")
        return e.TickOpened(
            tick=1,
            position=0,
            roster_commit="",
            rules_version=RULES_VERSION,
            allowance_micros=0,
            promotions=1,
            seats=parameters.committee.seats,
            rounds=parameters.committee.rounds,
            rung="full",
            assignment=assign(sorted(lab.world_state.state.members), models, {}, parameters.seed),
        )

    def _call_context(self, name: str, role: ModelRole) -> CallContext:
        return CallContext(
            f"{name}/{role}", role, "decisions", funding="begun", purse=f"{name}/intake"
        )


def single_call_context(purse: str, number: int, model: str) -> CallContext:
    key = f"{purse}/{number}"
    return CallContext(key, "agent", "decisions", funding="begun", purse=purse, only_models=[model])


async def costed(database: Database, purse: str, chose: str | None) -> Answer:
    async with database.autocommit() as connection:
        calls = await purse_calls(connection, purse)
        spent = await purse_spent_micros(connection, purse)
    return Answer(chose=chose, calls=len(calls), cost_micros=spent)
