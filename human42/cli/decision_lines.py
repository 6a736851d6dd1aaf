"""A decision as the terminal shows it."""

from collections.abc import Iterator, Sequence
from typing import Final

from rich.console import RenderableType
from rich.text import Text

from contract import figures
from contract.decisions import DecisionView, PublicDecision
from contract.evidence import ContextUse
from contract.text import Untrusted, quote_for_terminal, shortened
from contract.wording import decision_wording, thought_wording
from human42.cli.layout import Entry, agent_name, entries
from human42.cli.transcript import quoted, remark_parts, scale

# A heading must fit the column of labels.
_LABELS: Final = {
    "The case against": "Against",
    "What would change it": "Unless",
    "What would settle it": "To settle",
}
_TOOL_CHARS: Final = 120
_CITATIONS_SHOWN: Final = 4


def story(view: DecisionView | PublicDecision) -> Iterator[tuple[str, RenderableType]]:
    names = {seat.agent: agent_name(seat.agent, seat.hue) for seat in view.seats}
    yield "question", Entry("Question", quoted(view.question))
    yield "id", Entry("Decision", view.id)
    yield from ((f"context/{n}", line) for n, line in enumerate(context(view.context)))
    if names:
        yield "seated", Entry("Seated", Text(", ").join(names.values()))
    for use in view.tool_uses if isinstance(view, DecisionView) else ():
        asked, gave = (quoted(shortened(each, _TOOL_CHARS)) for each in (use.arguments, use.result))
        key = f"tool/{use.agent}/{use.tool}/{use.arguments.unquoted}"
        yield (
            key,
            Entry(
                "Tool",
                names[use.agent],
                f" used {use.tool} with ",
                asked,
                ", which failed: " if use.failed else ": ",
                gave,
            ),
        )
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


def context(uses: Sequence[ContextUse]) -> Iterator[RenderableType]:
    shown, others = decision_wording.context_shown(uses)
    for _, use in shown:
        yield Entry("Context", quoted(use.name), f": {decision_wording.context_use(use)}")
    yield from entries("Context", [others] if others else [])


def result(view: DecisionView | PublicDecision) -> Iterator[RenderableType]:
    if not view.ranking:
        return
    winner = Text(f"{quote_for_terminal(view.winner)} " if view.winner else "", "bold green")
    yield from ("", Entry("Result", winner, decision_wording.result(view)))
    for heading, _, words in decision_wording.recommendation(view):
        yield Entry(_LABELS.get(heading, heading), quoted(words))
    yield ""
    evidence = dict(decision_wording.evidence_by_option(view))
    for place, each in enumerate(view.ranking, 1):
        yield Entry(f"{place:>8}.", scale(round(each.mean_milli / 1000)), "  ", quoted(each.option))
        yield Entry("", Text(decision_wording.rank(each), "dim"))
        for cited in evidence.get(each.option, ())[:_CITATIONS_SHOWN]:
            where = f" {quote_for_terminal(cited.name)}, {quote_for_terminal(cited.place)[1:-1]}"
            yield Entry("", f"{cited.side.capitalize()}: ", quoted(cited.text), Text(where, "dim"))
    yield ""
    if dissent := view.dissent:
        prefers = f"{dissent.agent} prefers {quote_for_terminal(dissent.prefers)}, by {dissent.by}"
        yield Entry("Dissent", prefers, *_reason(dissent.rationale))
    else:
        yield Entry("Dissent", decision_wording.NO_DISSENT)
    if isinstance(view, DecisionView) and view.outcome:
        yield Entry("Outcome", quoted(view.outcome), " proved right")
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
