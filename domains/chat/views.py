"""An answer as chat shows it. It is read as it is posted, so what was redacted is not in it."""

from collections.abc import Iterator

from sqlalchemy.ext.asyncio import AsyncConnection

from contract.addresses import page_url
from contract.decisions import DecisionView
from contract.errors import NotFound
from contract.figures import dollars
from contract.text import Untrusted
from contract.views import ThoughtView
from contract.wording import chat_wording, decision_wording, task_wording, thought_wording
from domains.chat.offers import offer_of
from domains.chat.tables import OutboxRow
from domains.decisions.queries import read_decision
from domains.thoughts.queries import read_thought
from substrate.chat.blocks import Block, code, quote


async def blocks_of(connection: AsyncConnection, answer: OutboxRow, site: str) -> list[Block]:
    """None at all for an offer that no longer stands."""
    subject = answer.subject or ""
    match answer.view:
        case "words":
            return [Block("text", answer.words), Block("link", subject and page_url(site, subject))]
        case "asked":
            return [Block("text", answer.words), Block("link", f"{site}/d/{subject}")]
        case "decision":
            try:
                return list(_decision(await read_decision(connection, subject, site)))
            except NotFound as redacted:
                return [Block("text", str(redacted))]
        case "verdict":
            return list(_verdict(await read_thought(connection, subject, site)))
        case "offer":
            standing = await offer_of(connection, subject)
            if standing is None or standing.commit != answer.commit:
                return []
            return list(_offer(await read_thought(connection, subject, site)))


def _decision(view: DecisionView) -> Iterator[Block]:
    yield from _quoted("Question", view.question)
    if view.failure:
        yield Block("text", view.failure)
    if view.ranking:
        yield Block("heading", "Result")
        yield from map(quote, filter(None, [view.winner]))
        yield Block("text", decision_wording.result(view))
    for heading, _, words in decision_wording.recommendation(view):
        yield from _quoted(heading, words)
    for place, each in enumerate(view.ranking, 1):
        yield from (
            Block("text", f"Place {place}: {decision_wording.rank(each)}"),
            quote(each.option),
        )
    if view.dissent:
        yield from _quoted(f"Dissent, by {view.dissent.agent}", view.dissent.rationale)
    yield Block("text", "\n".join([*view.notes, f"It cost {dollars(view.cost_micros)}."]))
    yield Block("link", view.url)


def _verdict(view: ThoughtView) -> Iterator[Block]:
    """It may go to a shared room, so it leaves out the thought, which may have been refused."""
    yield Block("text", thought_wording.state_of(view))
    if view.answer:
        yield from _quoted(f"The answer of {view.answer.agent}", view.answer.text)
    if thought_wording.on_embedded_models(view.votes or ()):
        yield Block("text", thought_wording.EMBEDDED_CAVEAT)
    yield Block("link", view.url)


def _offer(view: ThoughtView) -> Iterator[Block]:
    task = view.revert or view.task
    noun = "proposal" if task is None else "revert" if view.revert else "patch"
    yield Block("heading", f"The {noun} of thought {view.id}")
    yield from map(quote, filter(None, [view.text]))
    if task is None:
        yield Block("text", task_wording.NEVER_EXECUTED)
    elif patch := task.patch:
        passed = f"Commit {patch.commit[:12]} passed {', '.join(patch.checks)}."
        yield Block("text", f"{passed} {task.scorecard.message if task.scorecard else ''}".strip())
        yield from map(code, filter(None, [patch.diff]))
        for opinion in task.review:
            yield Block(
                "text", f"{opinion.reviewer} {'approves' if opinion.approves else 'rejects'}."
            )
            yield from map(quote, filter(None, [opinion.reason]))
        if not task.review:
            yield Block("text", chat_wording.UNREVIEWED)
    yield Block("link", view.url)


def _quoted(heading: str, words: Untrusted) -> Iterator[Block]:
    if words:
        yield from (Block("heading", heading), quote(words))
