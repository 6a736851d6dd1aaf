"""A decision as it stands: its plan and its seats' acts, read by the rules that convened it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from contract.decisions import Asked, Convened, Finding, Recommendation, Scores
from contract.text import Untrusted
from contract.vocabulary import Failure
from domains.decisions.tables import AskedDecisionRow, DecisionActRow
from mind import finding, finding_v1
from mind.ballot import has_quorum
from mind.finding import Ballot
from mind.options import YES_AND_NO, commonest, reading_place


@dataclass(frozen=True)
class DecisionState:
    """It shows only what its rows hold, and only the broker's role can read a sealed act."""

    asked: Asked
    convened: Convened
    acts: Sequence[DecisionActRow]

    @classmethod
    def of(cls, decision: AskedDecisionRow, acts: Sequence[DecisionActRow]) -> Self:
        asked = Asked.model_validate(decision.asked)
        convened = Convened.model_validate(decision.convened or {"seed": 0})
        if convened.form is None:
            # Version 1 read the form afresh each time, and stored none.
            under_v1 = decision.convened is not None and convened.rules_version == 1
            guessed = finding_v1.form_of(asked.question) if under_v1 else "open"
            form = "options" if asked.options else guessed
            convened = convened.model_copy(update={"form": form, "options": asked.options})
        return cls(asked, convened, acts)

    @property
    def voters(self) -> list[int]:
        return [n for n, seat in enumerate(self.convened.seats) if seat.role != "tempter"]

    @property
    def options(self) -> tuple[Untrusted, ...]:
        """There are none to score if too few seats could propose one."""
        if self.convened.form != "open":
            return self.convened.options or YES_AND_NO
        proposed = [Untrusted(act.act["text"]) for act in self.of_step("propose") if act.act]
        enough = self.convened.rules_version == 1 or has_quorum(len(proposed), len(self.voters))
        return commonest(proposed) if enough else ()

    @property
    def ballots(self) -> list[Ballot]:
        seats = self.convened.seats
        return [
            Ballot(
                Scores(agent=seats[act.seat].agent, **act.act),
                reading_place(self.convened, act.seat),
            )
            for act in self.of_step("score")
            if act.act and "scores" in act.act
        ]

    @property
    def has_quorum(self) -> bool:
        """Seats that were spared count neither way."""
        asked = self.of_step("score")
        cast = sum(bool(act.act) for act in asked)
        return cast > 0 and has_quorum(cast, len(asked if self.convened.in_turn else self.voters))

    @property
    def is_settled(self) -> bool:
        seats, asked = self.convened.seats, {act.seat for act in self.of_step("score")}
        to_come = [
            (seats[n].model, reading_place(self.convened, n)) for n in self.voters if n not in asked
        ]
        return (
            self.convened.in_turn
            and self.has_quorum
            and finding.is_settled(
                self.options, self.ballots, self.convened.accuracy_milli, to_come
            )
        )

    @property
    def is_too_weak(self) -> bool:
        convened = self.convened
        voices = [convened.seats[n].model for n in self.voters if convened.rules_version > 1]
        return bool(voices) and not finding.could_name_a_winner(voices, convened.accuracy_milli)

    @property
    def wants_recommendation(self) -> bool:
        """Seats that are too weak may all agree, and the chair would invent why it was close."""
        if self.convened.rules_version == 1 or not self.ballots:
            return False
        return not (self.is_too_weak and (found := self.finding) and found.doubt == "too_close")

    @property
    def finding(self) -> Finding | None:
        if not (ballots := self.ballots):
            return None
        if self.convened.rules_version == 1:
            return finding_v1.find(self.options, [each.vote for each in ballots])
        return finding.find(self.options, ballots, self.convened.accuracy_milli)

    @property
    def recommendation(self) -> Recommendation | None:
        written = (act.act for act in self.of_step("recommend") if act.act)
        return next(map(Recommendation.model_validate, written), None)

    def of_step(self, step: str) -> list[DecisionActRow]:
        return [act for act in self.acts if act.step == step]

    def blocked(self, seat: int) -> Failure | None:
        """Why it first failed to act, at whichever step. Version 1 counted only the vote."""
        acts = self.of_step("score") if self.convened.rules_version == 1 else self.acts
        failures = (act for act in acts if act.seat == seat and act.blocked)
        first = min(failures, key=lambda act: act.at, default=None)
        return first.blocked if first else None
