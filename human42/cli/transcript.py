"""A thought's story, as the terminal shows it."""

from collections.abc import Iterator, Mapping
from typing import Final

from rich.console import Group, RenderableType
from rich.text import Text

from contract import figures
from contract.shape import rfc3339
from contract.tasks import TaskView
from contract.text import Untrusted, quote_for_terminal, quote_lines_for_terminal
from contract.views import CommitteeView, RemarkView, ThoughtView, VerdictView, VoteView
from contract.vocabulary import STANCE_MAX
from contract.wording import render_wording, thought_wording
from human42.cli.layout import LABEL_WIDTH, Entry, agent_name

Entries = Iterator[tuple[str, RenderableType]]
Names = Mapping[str, Text]

_SHOWN: Final = 4
_OUTCOME_STYLE: Final = {
    "graduated": "bold green",
    "abandoned": "bold red",
    "answered": "bold cyan",
}
_VERB: Final = {"question": " asks ", "reply": " answers "}


def transcript(thought: ThoughtView) -> dict[str, RenderableType]:
    """Each entry keeps its key as the story grows, so that a follower prints only what is new."""
    return dict(_entries(thought))


def _entries(thought: ThoughtView) -> Entries:
    yield "text", Entry("Thought", quoted(thought.text))
    yield "received", Entry("Received", f"{rfc3339(thought.received_at)} as {thought.id}")
    if thought.redacted:
        yield "redacted", Entry("Redacted", thought_wording.REDACTED)
    if thought.refusal:
        yield "refused", Entry("Moderated", Text(thought.refusal.message, "red"))
    elif thought.stage != "moderating":
        yield "moderated", Entry("Moderated", "allowed")
    if features := thought.features:
        highest = sorted(features, key=lambda name: -features[name])[:_SHOWN]
        listed = ", ".join(f"{name} {features[name]}" for name in highest)
        yield "assessed", Entry("Assessed", f"a {thought.kind}, highest in {listed}")
    for committee in thought.committees:
        for key, line in _committee(committee):
            yield f"{committee.tick}/{key}", line
    if thought.expiry:
        yield "expired", Entry("Expired", thought.expiry.message)
    if thought.answer:
        yield "answer", Entry("Answer", quoted(thought.answer.text), f" ({thought.answer.agent})")
    if thought.verdict:
        yield "cost", Entry("Cost", figures.dollars(thought.cost_micros))
        if thought_wording.on_embedded_models(thought.votes or ()):
            yield "caveat", Entry("Note", Text(thought_wording.EMBEDDED_CAVEAT, "dim"))
        if thought.raisable_at_tick is not None:
            yield "raisable", Entry("Again", thought_wording.raisable(thought.raisable_at_tick))
        yield from _afterwards(thought)
        yield "page", Entry("Page", thought.url)


def _afterwards(thought: ThoughtView) -> Entries:
    if proposal := thought.proposal:
        reason: list[str | Text] = [" ", quoted(proposal.reason)] if proposal.reason else []
        yield "proposal", Entry("Proposal", proposal.message, *reason)
    for label, task in (("Task", thought.task), ("Revert", thought.revert)):
        if task:
            lines: list[RenderableType] = [
                Entry(label, Text(task.status, "bold"), f": {task.message}")
            ]
            for step in task.steps:
                lines.append(Entry("", Text(step.message, "red" if step.alarming else "dim")))
                lines += [Entry("", quoted(said)) for said in step.said] + _code(step.lines)
            yield label, Group(*lines, *(patch_entries(task) if task.patch else ()))


def patch_entries(task: TaskView) -> list[RenderableType]:
    lines: list[RenderableType] = (
        [Entry("Scorecard", task.scorecard.message)] if task.scorecard else []
    )
    if patch := task.patch:
        lines.append(
            Entry(
                "Patch",
                f"{patch.commit[:12]}, from the {patch.author}; ",
                f"it passed {', '.join(patch.checks)}",
            )
        )
        lines += _code(patch.diff)
        if render := patch.render:
            lines += [
                Entry("" if place else "Render", f"{name}: {before} before, {after} after")
                for place, (name, before, after) in enumerate(render_wording.rows(render))
            ]
            lines += [] if render.answers else [Entry("", render_wording.UNGRADED)]
    for opinion in task.review:
        verdict = f"{opinion.reviewer} {'approves' if opinion.approves else 'rejects'}: "
        lines.append(Entry("Review", verdict, quoted(opinion.reason)))
    if task.status == "awaiting_approval" and not task.review:
        lines.append(
            Entry("Review", Text("Nobody has reviewed it. By approving, you do.", "yellow"))
        )
    return lines


def _code(text: Untrusted | None) -> list[RenderableType]:
    styles = {"│ +": "green", "│ -": "red"}
    return [
        Entry("", Text(line, styles.get(line[:3], "")))
        for line in quote_lines_for_terminal(text or Untrusted(""))
    ]


def _committee(committee: CommitteeView) -> Entries:
    names = {seat.agent: agent_name(seat.agent, seat.hue) for seat in committee.seats}
    attention = committee.attention
    strongest = ", ".join(
        f"{each.agent} {each.score_milli / 1000:+.1f}" for each in attention.strongest[:_SHOWN]
    )
    yield (
        "triaged",
        Entry(
            "Triaged",
            f"by {attention.agents} agents in tick {committee.tick}: "
            f"{attention.drawn} drawn to it, {attention.repelled} put off; strongest {strongest}",
        ),
    )
    yield "seated", Entry("Seated", Text(", ").join(names.values()))
    if committee.recalled:
        yield "recalled", Entry("Recalled", f"the verdicts on {', '.join(committee.recalled)}")
    for number, remark in enumerate(committee.conversation):
        opens_round = not number or committee.conversation[number - 1].round != remark.round
        label = f"Round {remark.round}" if opens_round else ""
        yield f"remark/{remark.round}/{remark.agent}", Entry(label, *remark_parts(remark, names))
    for number, aside in enumerate(committee.asides):
        said = quote_for_terminal(aside.text) if aside.text else thought_wording.WITHHELD
        yield f"aside/{number}", Entry("Visitor", Text(f"{thought_wording.ASIDE}: ", "dim"), said)
    for seat in sorted((s for s in committee.seats if s.voted_at), key=lambda s: s.voted_at or 0):
        sealed = Text(f" sealed a vote ({(seat.commitment or '')[:12]})", "dim")
        yield f"vote/{seat.agent}", Entry("Voted", names[seat.agent], sealed)
    for seat in committee.seats:
        if seat.blocked:
            reason = f": {thought_wording.FAILURE[seat.blocked]}"
            yield f"vote/{seat.agent}", Entry("Blocked", names[seat.agent], reason)
    if committee.void:
        yield "void", Entry("Void", f"{committee.void.message}. The votes stay sealed.")
    if committee.verdict and committee.votes:
        yield "verdict", _verdict(committee.verdict, committee.votes, names)


def remark_parts(remark: RemarkView, names: Names) -> list[str | Text]:
    if remark.move == "pass":
        return [names[remark.agent], " passes."]
    addressed: list[str | Text] = [_VERB[remark.move], names[remark.to]] if remark.to else []
    return [names[remark.agent], *addressed, ": ", quoted(remark.text)]


def _verdict(verdict: VerdictView, votes: tuple[VoteView, ...], names: Names) -> RenderableType:
    sides = f"{verdict.in_favour} for, {verdict.against} against"
    tally = f" with a mean of {verdict.mean_milli / 1000:+.1f}: {sides}"
    lines: list[RenderableType] = [
        "",
        Entry(
            "Verdict",
            Text(verdict.outcome.upper(), _OUTCOME_STYLE[verdict.outcome]),
            " in words. Each stance says how sure its seat is." if verdict.in_words else tally,
        ),
        "",
    ]
    for vote in sorted(votes, key=lambda vote: -vote.stance):
        stance = f"{vote.stance:+d}" if vote.stance else "0"
        lines.append(
            Entry(f"{stance:>{LABEL_WIDTH - 1}}", scale(vote.stance), "  ", names[vote.agent])
        )
        lines.append(Entry("", quoted(vote.rationale)))
    return Group(*lines, "")


def scale(stance: int) -> Text:
    against, favour = max(-stance, 0), max(stance, 0)
    return Text.assemble(
        ("·" * (STANCE_MAX - against), "dim"),
        ("█" * against, "red"),
        ("│", "dim"),
        ("█" * favour, "green"),
        ("·" * (STANCE_MAX - favour), "dim"),
    )


def quoted(text: Untrusted | None) -> Text:
    return Text(quote_for_terminal(text), "italic") if text else Text("(no text)", "dim")
