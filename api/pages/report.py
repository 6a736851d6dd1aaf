"""A decision as one file, to keep or to send on."""

from collections.abc import Iterator
from importlib.resources import files

from markupsafe import Markup

from api.render import rendered
from contract import figures
from contract.decisions import DecisionView, PublicDecision
from contract.evidence import Evidence
from contract.text import quote_for_markdown as quoted
from contract.wording import decision_wording, thought_wording


def html_report(decision: DecisionView | PublicDecision) -> str:
    hues = "".join(f".h{seat.hue}{{--hue:{seat.hue}}}" for seat in decision.seats)
    style = files("api").joinpath("static/site.css").read_text(encoding="utf-8") + hues
    return rendered("report", decision=decision, style=Markup(style))  # noqa: S704


def markdown_report(decision: DecisionView | PublicDecision) -> str:
    return "\n\n".join(_paragraphs(decision)) + "\n"


def markdown_answer(decision: DecisionView) -> str:
    """The result of a decision that has one, as a reply in a chat."""
    return "\n\n".join([*_result(decision), f"[Every vote and remark]({decision.url})"])


def _result(decision: DecisionView | PublicDecision) -> Iterator[str]:
    winner = f"{quoted(decision.winner)} " if decision.winner else ""
    yield winner + decision_wording.result(decision)
    yield from decision.notes
    for heading, writer, words in decision_wording.recommendation(decision):
        yield f"**{heading}.** {quoted(words)} ({writer})"
    yield "## The ranking"
    yield "\n".join(
        f"{place}. {quoted(each.option)}: {decision_wording.rank(each)}"
        for place, each in enumerate(decision.ranking, 1)
    )
    for option, evidence in decision_wording.evidence_by_option(decision):
        yield f"## The evidence on {quoted(option)}"
        yield "\n".join(_evidence(decision.url, each) for each in evidence)
    yield "## The strongest dissent"
    if dissent := decision.dissent:
        prefers = f"{dissent.agent} prefers {quoted(dissent.prefers)}, by {dissent.by}"
        yield f"{prefers}: {quoted(dissent.rationale)}" if dissent.rationale else f"{prefers}."
    else:
        yield decision_wording.NO_DISSENT


def _paragraphs(decision: DecisionView | PublicDecision) -> Iterator[str]:
    yield f"# {quoted(decision.question)}"
    if decision.ranking:
        yield from _result(decision)
        yield "## The votes"
        rows = [
            ["Seat", "Model", *map(quoted, decision.options), "Reason"],
            ["---"] * (len(decision.options) + 3),
        ]
        rows += [
            [
                v.agent,
                v.model,
                *map(figures.signed, v.scores),
                quoted(v.rationale) if v.rationale else "",
            ]
            for v in decision.votes
        ]
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
    else:
        yield decision.failure or decision_wording.STATUS[decision.status]
        yield from decision.notes
    if said := [
        f"- {r.agent} {thought_wording.move(r)}: {quoted(r.text)}"
        for r in decision.conversation
        if r.text
    ]:
        yield from ("## The conversation", "\n".join(said))
    if isinstance(decision, DecisionView) and decision.tool_uses:
        yield "## What the seats looked up"
        yield "\n".join(
            f"- {use.agent} used {use.tool} with {quoted(use.arguments)}, and it "
            f"{'failed' if use.failed else 'gave'}: {quoted(use.result)}"
            for use in decision.tool_uses
        )
    blocked = [
        thought_wording.blocked(seat.agent, seat.blocked) for seat in decision.seats if seat.blocked
    ]
    uses, others = decision_wording.context_shown(decision.context)
    facts = [
        *(blocked or ["Blocked: nobody."]),
        *(f"{quoted(use.name)}: {decision_wording.context_use(use)}." for _, use in uses),
        *([f"{others}."] if others else []),
        f"Models: {', '.join(decision.models) or 'none'}.",
        f"Families: {', '.join(decision.families) or 'none'}.",
        f"Asked {figures.moment(decision.asked_at)}.",
        f"Cost: {figures.dollars(decision.cost_micros)}.",
    ]
    yield from ("## The record", "\n".join(f"- {fact}" for fact in facts))


def _evidence(url: str, each: Evidence) -> str:
    where = f"{quoted(each.name)}, {quoted(each.place)[1:-1]}"
    link = f"[{where}]({decision_wording.source_url(url, each)})"
    return f"- **{each.side.capitalize()}.** {quoted(each.text)} {link}: {', '.join(each.agents)}"
