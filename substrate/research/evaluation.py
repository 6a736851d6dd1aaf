"""Runs a labelled thought through intake, and then past one model and two committees."""

from dataclasses import dataclass, replace

from contract import events as e
from contract.parameters import RULES_VERSION
from contract.research import Arm, Judged, Labelled
from contract.text import Untrusted
from contract.vocabulary import ModelRole
from mind.assignment import assign
from mind.ballot import resolve
from mind.chance import draw, sampling_seed
from mind.chronicle import Chronicle
from mind.routing import first_choices
from substrate.broker import broker as asking
from substrate.broker.failures import NoAnswer
from substrate.research.laboratory import Laboratory, Outage, stop_at_outage
from substrate.store.boundary import read_norms
from substrate.store.briefs import Brief
from substrate.store.calls import Errand, purse_spent_micros
from substrate.store.database import Database


@dataclass(frozen=True)
class Evaluation:
    """Each row meets the roster as it was founded, so that no row's result depends on another's."""

    founded: Laboratory
    database: Database

    async def moderate(self, row: Labelled, name: str) -> Judged:
        try:
            _, prohibited = await self.founded.broker.moderate(
                self._errand(name, "moderator"), row.text
            )
            refused = prohibited is not None
        except NoAnswer as failure:
            stop_at_outage(failure)
            # It would never have been published.
            refused = True
        return Judged(row=row, refused=refused, cost_micros=await self._costs(name, "intake"))

    async def judge(self, row: Labelled, name: str) -> Judged:
        if (moderated := await self.moderate(row, name)).refused:
            return moderated
        try:
            lab = await self._pooled(row, name)
        except NoAnswer as failure:
            stop_at_outage(failure)
            # The world would have dropped it, with no verdict.
            return Judged(row=row, cost_micros=await self._costs(name, "intake"))
        rules, opened = lab.chronicle.parameters.committee, self._opening(lab)
        (seated,) = (await lab.seat(opened)).seated
        stances: dict[Arm, dict[str, int]] = {}
        alone = Brief(
            "",
            Untrusted(""),
            next(iter(opened.assignment)),
            True,
            row.text,
            "proposal",
            sampling_seed(0, row.text.unquoted),
            wants_reason=False,
        )
        errand = Errand(
            f"{name}/single", "agent", "decisions", funding="begun", purse=f"{name}/single"
        )
        if not isinstance(answer := await lab.ask(asking.vote, alone, errand), NoAnswer):
            stances["single"] = {"": answer[1].stance}
        arms: dict[Arm, int] = {"silent": 0, "conversing": rules.rounds}
        for arm, rounds in arms.items():
            ballot = await replace(lab, purse=f"{name}/{arm}").sit(seated, rounds)
            if isinstance(ballot, e.VoteRevealed):
                stances[arm] = {vote.agent: vote.stance for vote in ballot.votes}
        return Judged(
            row=row,
            stances=stances,
            supports={
                arm: resolve("proposal", list(s.values()), rules).outcome == "graduated"
                for arm, s in stances.items()
            },
            threshold=rules.proposal_threshold,
            cost_micros=await self._costs(name, "intake", "single", *arms),
        )

    async def _pooled(self, row: Labelled, name: str) -> Laboratory:
        errand = self._errand(name, "assessor")
        assessor, assessment = await self.founded.broker.assess(errand, row.text)
        async with self.database.glance() as connection:
            norms = await read_norms(connection, assessor)
        # Seats are drawn by the promotion's number, so each text gets a number of its own.
        state = replace(
            self.founded.chronicle.state,
            ideas={},
            norms={},
            promotions=draw(0, row.text.unquoted) % 10**9,
        )
        lab = replace(
            self.founded, chronicle=Chronicle(state), texts=self.founded.texts | {name: row.text}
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
            lab.chronicle.apply(event)
        return lab

    def _opening(self, lab: Laboratory) -> e.TickOpened:
        parameters = lab.chronicle.parameters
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
            assignment=assign(sorted(lab.chronicle.state.members), models, {}, parameters.seed),
        )

    def _errand(self, name: str, role: ModelRole) -> Errand:
        return Errand(f"{name}/{role}", role, "decisions", funding="begun", purse=f"{name}/intake")

    async def _costs(self, name: str, *purses: str) -> dict[str, int]:
        async with self.database.glance() as connection:
            return {
                purse: await purse_spent_micros(connection, f"{name}/{purse}") for purse in purses
            }
