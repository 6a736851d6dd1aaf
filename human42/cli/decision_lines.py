"""A decision as the terminal shows it."""

from collections.abc import Iterator, Sequence
from typing import Final

from rich.console import RenderableType
from rich.text import Text

from contract import figures
from contract.decisions import ContextUse, DecisionView, PublicDecision
from contract.text import Untrusted, quote_for_terminal
from contract.wording import decision_wording, thought_wording
from human42.cli.layout import Entry, agent_name, entries
from human42.cli.transcript import quoted, remark_parts, scale

# A heading must fit the column of labels.
_LABELS: Final = {
    "The case against": "Against",
    "What would change it": "Unless",
    "What would settle it": "To settle",
}


def story(view: DecisionView | PublicDecision) -> Iterator[tuple[str, RenderableType]]:
    names = {seat.agent: agent_name(seat.agent, seat.hue) for seat in view.seats}
    yield "question", Entry("Question", quoted(view.question))
    yield "id", Entry("Decision", view.id)
    uses: Sequence[ContextUse] = view.context
    for number, use in enumerate(uses):
        yield (
            f"context/{number}",
            Entry("Context", quoted(use.name), f": {decision_wording.context_use(use)}"),
        )
    if names:
        yield "seated", Entry("Seated", Text(", ").join(names.values()))
    for remark in view.conversation:
        yield (
            f"{remark.round}/{remark.agent}",
            Entry(f"Round {remark.round}", *remark_parts(remark, names)),
        )
    for seat in view.seats:
        if seat.voted:
            yield (
                f"vote/{seat.agent}",
                Entry("Voted", names[seat.agent], Text(" sealed its scores", "dim")),
            )
        elif seat.blocked:
            yield (
                f"vote/{seat.agent}",
                Entry("Blocked", names[seat.agent], f": {thought_wording.FAILURE[seat.blocked]}"),
            )


def result(view: DecisionView | PublicDecision) -> Iterator[RenderableType]:
    if not view.ranking:
        return
    winner = Text(f"{quote_for_terminal(view.winner)} " if view.winner else "", "bold green")
    yield from ("", Entry("Result", winner, decision_wording.result(view)))
    for heading, _, words in decision_wording.recommendation(view):
        yield Entry(_LABELS.get(heading, heading), quoted(words))
    yield ""
    for place, each in enumerate(view.ranking, 1):
        yield Entry(f"{place:>8}.", scale(round(each.mean_milli / 1000)), "  ", quoted(each.option))
        yield Entry("", Text(decision_wording.rank(each), "dim"))
    yield ""
    if dissent := view.dissent:
        prefers = f"{dissent.agent} prefers {quote_for_terminal(dissent.prefers)}, by {dissent.by}"
        yield Entry("Dissent", prefers, *_reason(dissent.rationale))
    else:
        yield Entry("Dissent", decision_wording.NO_DISSENT)
    yield Entry("Blocked", ", ".join(view.blocked) or "nobody")
    yield Entry("Models", f"{', '.join(view.models)} (families: {', '.join(view.families)})")
    yield Entry("Cost", figures.dollars(view.cost_micros))
    yield from entries("Note", view.notes)
    yield Entry("Reasons", view.url)


def votes(view: PublicDecision) -> Iterator[RenderableType]:
    if view.votes:
        yield from entries("Options", map(quoted, view.options))
    for vote in view.votes:
        scores = ", ".join(map(figures.signed, vote.scores))
        yield Entry(
            "Vote", f"{vote.agent}, on {vote.model}, gave {scores}", *_reason(vote.rationale)
        )


def _reason(rationale: Untrusted | None) -> list[str | Text]:
    return [": ", quoted(rationale)] if rationale else []
