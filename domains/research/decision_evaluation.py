"""Turns a decision's result into a row's answer, and puts the same decision to single models."""

from dataclasses import replace

from contract.decisions import Finding, Scores
from contract.research import Answer
from contract.text import Untrusted
from domains.decisions.deliberation import OpenDecision
from domains.decisions.state import DecisionState
from domains.models.service import Broker
from domains.research.evaluation import costed, single_call_context
from domains.research.laboratory import stop_at_outage
from mind.chance import sampling_seed
from mind.finding import Ballot, find
from mind.options import own_order, sameness
from substrate.db.database import Database
from substrate.llm.failures import NoAnswer
from substrate.llm.replies import Scored


async def answer_of(database: Database, purse: str, finding: Finding | None) -> Answer:
    if finding is None:
        return await costed(database, purse, None)
    winner = None if finding.too_close else sameness(finding.ranking[0].option)
    sureness = finding.model_dump(include={"confidence_milli", "doubt"}, by_alias=False)
    return (await costed(database, purse, winner)).model_copy(update=sureness)


def backed(state: DecisionState) -> list[tuple[str, str | None]]:
    """Each vote's model, and the option that it backed, if any."""
    named = list(enumerate(map(sameness, state.options)))
    return [
        (each.vote.model, next((name for n, name in named if each.support(n) > 0), None))
        for each in state.ballots
    ]


async def single_answer(
    database: Database, broker: Broker, decision: OpenDecision, model: str
) -> Answer:
    """With no persona, it votes until it has made as many calls as the committee did."""
    state, purse, ballots = decision.state, f"{decision.id}/{model}", []
    blind = replace(
        decision.brief("score", 0),
        agent="",
        persona=Untrusted(""),
        heard=(),
        findings=(),
        skills=(),
    )

    async def score(place: int) -> Scored:
        brief = replace(
            blind,
            options=own_order(state.options, state.convened.seed, place),
            place=place,
            sampling_seed=sampling_seed(state.convened.seed, "single", place),
        )
        call_context = replace(single_call_context(purse, place, model), private=True)
        return (await broker.first_answer(call_context, lambda each: each.score(brief)))[1]

    allowed_calls = (await costed(database, decision.id, None)).calls
    for place in range(allowed_calls):
        # A small model's vote takes several calls.
        if (await costed(database, purse, None)).calls >= allowed_calls:
            break
        try:
            scored = await score(place)
        except NoAnswer as failure:
            stop_at_outage(failure)
            continue
        unsealed = dict.fromkeys(("agent", "family", "commitment", "salt"), "")
        scores = [scored.scores[option] for option in state.options]
        vote = Scores(
            model=model, scores=scores, rationale=scored.rationale, doubt=scored.doubt, **unsealed
        )
        ballots.append(Ballot(vote, place))
    finding = find(state.options, ballots, state.convened.accuracy_milli) if ballots else None
    return await answer_of(database, purse, finding)
