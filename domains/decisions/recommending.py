"""Has a decision's result written up, from its votes while they are still sealed."""

from contextlib import suppress
from dataclasses import replace

from contract.decisions import Finding, Recommendation
from contract.text import shortened
from contract.vocabulary import SPEECH_MAX_CHARS
from domains.decisions.deliberation import OpenDecision
from domains.models.service import Broker
from mind.conversation import Heard
from mind.finding import Ballot
from substrate.llm.failures import NoAnswer


async def recommend(broker: Broker, decision: OpenDecision, finding: Finding) -> Recommendation:
    """The chair and the challenger are told the finding, and nothing that they say changes it."""
    state, reasons = decision.state, _reasons(decision, finding)
    chair = replace(decision.brief("advice", 0), heard=reasons)
    model, advice = await broker.first_answer(
        decision.call_context("advice", 0), lambda each: each.advise(chair, finding), chair.model
    )
    written = Recommendation(chair=chair.agent, model=model, **vars(advice))
    if finding.too_close:
        return written
    roles = [seat.role for seat in state.convened.seats]
    seat = roles.index("challenger") if "challenger" in roles else 0
    rival = replace(decision.brief("challenge", seat), heard=reasons)
    with suppress(NoAnswer):
        _, against = await broker.first_answer(
            decision.call_context("challenge", seat),
            lambda each: each.challenge(rival, finding),
            rival.model,
        )
        return written.model_copy(update={"against": against, "challenger": rival.agent})
    return written


def _reasons(decision: OpenDecision, finding: Finding) -> list[Heard]:
    """Those that agree with the finding come last, and so are the last to be left out."""
    leader = decision.state.options.index(finding.ranking[0].option)

    def agreement(ballot: Ballot) -> tuple[bool, int]:
        return ballot.doubt == finding.doubt, ballot.vote.scores[leader]

    votes = [each.vote for each in sorted(decision.state.ballots, key=agreement)]
    return [
        Heard(vote.agent, 0, "statement", None, "", shortened(vote.rationale, SPEECH_MAX_CHARS))
        for vote in votes
    ]
