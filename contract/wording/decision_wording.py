"""The substrate's fixed words about a decision."""

from collections.abc import Sequence
from datetime import datetime
from operator import itemgetter
from typing import Final

from contract.decisions import (
    Absence,
    Convened,
    DecisionFacts,
    DecisionStatus,
    DecisionView,
    Doubt,
    Obstacle,
    Ranked,
    SeatRole,
    TrackRecord,
)
from contract.evidence import Citation, ContextUse, Evidence
from contract.figures import counted, dollars, moment, signed
from contract.text import Untrusted
from contract.vocabulary import Failure
from contract.wording.thought_wording import FAILURE, refusal

STATUS: Final[dict[DecisionStatus, str]] = {
    "asked": "It is waiting to be seated.",
    "deliberating": "Its committee is sitting.",
    "decided": "It is decided.",
    "failed": "It could not be decided.",
}
NO_LOCAL_MODEL: Final = "No model on your own machines can voice the agents, so nothing was sent."
_OBSTACLE: Final[dict[Obstacle, str]] = {
    "no_model": "No model can voice the agents just now.",
    "no_local_model": NO_LOCAL_MODEL,
    "no_budget": "Its ballot could cost up to {needed}, which is more than it may spend.",
    "too_long": "The question and its options do not fit the context of any model.",
    "no_seats": "None of the agents that it names can vote any more.",
    "unmoderated": "No moderator could read it, so it went no further.",
    "late": "It had no result in time, so it was stopped and refunded.",
    "fault": "Human42 met a fault of its own, and had to stop. Its owner has been told.",
    "cancelled": "The workload that asked it was cancelled.",
}
ECONOMISED: Final = "To stay within the limit on cost, the seats read less or called no tools."
NO_TOOLS: Final = "No tools were called, since these models are too small to use them here."
ABSENT_TOOL: Final = "The tool"
_PAGES_NAMED: Final = 10
_FILES_LISTED: Final = 12
PRIVATE: Final = "Private: only its asker can see this."
PUBLISHED: Final = {
    True: "Published by its asker, with all that the seats said.",
    False: "Published by its asker, without the seats' remarks and reasons.",
}
MAY_QUOTE: Final = "The remarks, reasons and recommendation may quote the context files."
NO_DEBATE: Final = "There was no debate, because no seat could reach its model to speak."
_ABSENCE: Final[dict[Absence, str]] = {
    "too_small": "it cannot hold as much of the context as the others",
    "too_dear": "it would have passed the cost limit",
    "unavailable": "it was set aside at the time",
}
LEAST_BAD: Final = "The seats scored even the winner below zero, so it is only the least bad."
NONE_FOUND: Final = "No decision matches."
NO_DISSENT: Final = "No seat preferred another option."
NO_CONVERSATION: Final = "The conversation was shortened or left out, to stay within the cost."
NO_RECOMMENDATION: Final = "No model could write the recommendation. The seats' reasons are below."
TOO_WEAK: Final = "These models are right too seldom to name a winner, even if every seat agrees."
DOUBT: Final[dict[Doubt, str]] = {
    "too_close": "No winner: it is too close to call.",
    "notes_do_not_say": "No winner: the notes do not say enough to decide.",
    "none_is_good": "No winner: none of these is good.",
}
ROLE: Final[dict[SeatRole, str]] = {
    "voter": "votes",
    "challenger": "votes, and argues the other side",
    "tempter": "names a temptation, and has no vote",
}


def obstacle(convened: Convened) -> str | None:
    if convened.prohibited:
        return refusal(convened.prohibited)
    needed = dollars(convened.needed_micros or 0)
    return convened.obstacle and _OBSTACLE[convened.obstacle].format(needed=needed)


def waiting(reason: Failure, until: datetime) -> str:
    return f"It is waiting, because {FAILURE[reason]}. It gives up on {moment(until)}."


def absent(model: str, reason: Absence) -> str:
    return f"{model} did not sit: {_ABSENCE[reason]}."


def stood_in_for(model: str) -> str:
    return f"{model} could not vote, so another model voted for some or all of its seats."


def context_notes(uses: Sequence[ContextUse]) -> list[str]:
    read = sum(use.characters_read for use in uses)
    given = sum(use.characters for use in uses)
    notes = []
    if read < given:
        notes.append(
            f"The context did not fit the models: they read {read:,} of its {given:,} characters."
        )
    if any(use.extents is not None for use in uses):
        notes[0] += " All of it was searched, and those were the passages that matched best."
    if pages := sum(len(use.unread_pages or ()) for use in uses):
        notes.append(f"The seats could not read {counted(pages, 'page')} with only pictures.")
    return notes


def context_use(use: ContextUse) -> str:
    pages = ", ".join(map(str, (use.unread_pages or ())[:_PAGES_NAMED]))
    unread = f", but for pages with only pictures ({pages})" if pages else ""
    if not use.characters:
        return "empty"
    if use.characters_read == use.characters:
        return f"read whole{unread}"
    if use.extents is None:
        return f"only the first {use.characters_read:,} of {use.characters:,} characters were read"
    read = f"{use.characters_read:,} of {use.characters:,} characters"
    return f"searched{unread}; read {counted(len(use.extents), 'passage')}, {read}"


def context_shown(uses: Sequence[ContextUse]) -> tuple[list[tuple[int, ContextUse]], str | None]:
    """The files to list, each with its number, and a line for the rest if there are many."""
    numbered = list(enumerate(uses))
    if len(uses) <= _FILES_LISTED:
        return numbered, None
    shown = sorted(
        sorted(numbered, key=lambda each: -each[1].characters_read)[:_FILES_LISTED],
        key=itemgetter(0),
    )
    shown = [each for each in shown if each[1].characters_read]
    more = sum(bool(use.characters_read) for use in uses) - len(shown)
    others = counted(len(uses) - len(shown), "other file")
    return shown, f"{others}, of which {more:,} were read in part or whole"


def invented(agent: str, quotations: int) -> str:
    many = counted(quotations, "quotation")
    return f"{agent} gave {many} that the context does not hold, so its vote counts less."


def absent_tool(name: str) -> str:
    return f"{ABSENT_TOOL} {name} could not be reached, or its server does not have it."


def source_url(decision_url: str, cited: Citation) -> str:
    start, end = cited.extent
    return f"{decision_url}/sources/{cited.document}?start={start}&end={end}#cited"


def evidence_by_option(decision: DecisionFacts) -> list[tuple[Untrusted, list[Evidence]]]:
    """In the order of the ranking, and what speaks for an option first. The public sees none."""
    evidence = decision.evidence if isinstance(decision, DecisionView) else ()
    ordered = sorted(evidence, key=lambda each: each.side != "for")
    grouped = ((r.option, [e for e in ordered if e.option == r.option]) for r in decision.ranking)
    return [(option, its) for option, its in grouped if its]


def track_record(record: TrackRecord) -> str:
    known = f"{counted(record.outcomes, 'outcome')} on record."
    if record.stated_milli is None:
        return known
    stated = f"at a mean confidence of {record.stated_milli // 10}%"
    return f"{known} The winner was right in {record.right} of {record.winners}, {stated}."


def not_called(seats: int) -> str:
    return f"The result was settled early, which spared the votes of {counted(seats, 'seat')}."


def result(decision: DecisionFacts) -> str:
    if decision.doubt == "too_close" and TOO_WEAK in decision.notes:
        return "No winner: these models are right too seldom. The ranking shows how they lean."
    if decision.doubt:
        return DOUBT[decision.doubt]
    if decision.confidence_milli is None:
        return margin(decision)
    return f"Confidence: {decision.confidence_milli // 10}%."


def recommendation(decision: DecisionFacts) -> list[tuple[str, str, Untrusted]]:
    """Each part's heading, its writer and its words."""
    if (written := decision.recommendation) is None:
        return []
    parts = [
        ("Why", written.chair, written.why),
        ("Risks", written.chair, written.risks),
        ("The case against", written.challenger or written.chair, written.against),
        (
            f"What would {'change' if decision.winner else 'settle'} it",
            written.chair,
            written.would_change,
        ),
    ]
    return [(heading, writer, words) for heading, writer, words in parts if words]


def margin(decision: DecisionFacts) -> str:
    if decision.margin_milli is None:
        return "Every seat proposed the same."
    points = f"{decision.margin_milli / 1000:.1f} points"
    return f"Too close to call: {points} apart." if decision.too_close else f"Ahead by {points}."


def rank(ranked: Ranked) -> str:
    mean = signed(ranked.mean_milli / 1000, 1)
    return f"mean {mean}; first choice of {counted(ranked.first_choices, 'seat')}"
