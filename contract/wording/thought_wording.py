"""What the substrate says, in fixed words. No agent can write or change any of it."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Final, get_args

from contract.events import Attention
from contract.figures import counted, duration, moment, signed, size
from contract.views import (
    AgentView,
    BanReach,
    RemarkView,
    StandingPoint,
    ThoughtView,
    VerdictView,
    VoteView,
)
from contract.vocabulary import (
    EMBEDDED_PROVIDER,
    AgentKind,
    ArchiveReason,
    ExpiryReason,
    Failure,
    Hindrance,
    Origin,
    Outcome,
    ProhibitedClass,
    QuarantineReason,
    Stage,
)

KINDS: Final[dict[AgentKind, str]] = {
    "region": "Brain regions",
    "emotion": "Emotions",
    "facet": "Traits",
    "archetype": "Archetypes",
    "habit-good": "Good habits",
    "habit-bad": "Bad habits",
    "default-mode": "Daydreamers",
}

SENDER: Final[dict[Origin, str]] = {
    "visitor": "a visitor",
    "owner": "the owner",
    "agent": "an agent",
    "model": "a model",
    "source": "a source",
}

STAGE_NAME: Final[dict[Stage, str]] = {
    "moderating": "Moderation",
    "assessing": "Assessment",
    "pooled": "In the pool",
    "deliberating": "In committee",
    "refused": "Refused",
    "graduated": "Graduated",
    "abandoned": "Abandoned",
    "answered": "Answered",
    "expired": "Expired",
}

OUTCOME_NAME: Final = {outcome: STAGE_NAME[outcome] for outcome in get_args(Outcome)} | {
    "void": "No quorum"
}

STAGE: Final[dict[Stage, str]] = {
    "moderating": "The moderator is reading it.",
    "assessing": "The assessor is describing it.",
    "pooled": "It is in the pool, waiting for a committee.",
    "deliberating": "Its committee is sitting.",
    "refused": "The moderator refused it.",
    "graduated": "The committee backed it.",
    "abandoned": "The committee did not back it.",
    "answered": "The committee answered it, and every stance is kept.",
    "expired": "It left the pool without a verdict.",
}

HINDRANCE: Final[dict[Hindrance, str]] = {
    "held": "The mind is being held. Thoughts wait safely.",
    "starting": "The mind is still waking up. Thoughts wait safely.",
    "unstaffed": "The mind has no model for the next step. Thoughts wait safely.",
    "unreachable": "The mind cannot reach its models just now. Thoughts wait safely.",
    "no_budget": "The mind cannot afford a committee just now. Thoughts wait safely.",
}

_STUCK: Final[dict[Hindrance | None, str]] = {
    "starting": "The mind is not running yet",
    "unstaffed": "The mind has no model for a step",
    "unreachable": "The mind cannot reach its models",
}

# Said around other people's words, for those who hear the page instead of seeing it.
VOICE: Final = {"fact": "Record:", "agent": "Agent", "thought": "Thought:", "end": "End of quote."}

# Said by the page's script, which has no words of its own.
CONNECTION: Final = {
    "live": "Live",
    "replay": "Replay",
    "recording": "Recording",
    "crowded": "Crowded",
    "polling": "Delayed",
    "lost": "Reconnecting",
    "outage": "Not live",
    "sending": "Sending…",
    "unsent": "The thought did not get through. Check your connection and send it again.",
}

ASIDE: Final = "paid to say this, and has no seat or vote"
HASTENED: Final = "Someone paid to put it at the front of the queue."
RECORDING: Final = "This is a recording of an earlier run."
TAGLINE: Final = "One public mind, made of many agents"
PUBLIC_NOTICE: Final = (
    "Your words will be public. You can withdraw them until a committee is seated."
)
WITHHELD: Final = "(words withheld)"
REDACTED: Final = "These words were removed, with all that was said about them."
ONLY_YOURS: Final = "Only you can see these words."
JOINED: Final = "The mind already had these words, so yours were joined to that thought."
JOINED_BY_OTHERS: Final = "Someone else sent the same words, so it can no longer be withdrawn."
HIDDEN: Final = "The words of this thought are not shown."
NO_DATABASE: Final = "The log cannot be read just now. This is the last that was seen."
SEALED_FOR_GOOD: Final = "The votes stay sealed."
NO_COMMITTEE_YET: Final = "No committee has sat yet. The first thought that you send will get one."
NOTHING_SAID: Final = "Nothing has been said."
NOTHING_FOUND: Final = "No thought matches."
NO_VOTES: Final = "It has cast no vote that was revealed."
PERSONA: Final = "is told"
COPIED: Final = "The address is copied"
SCALE_ENDS: Final = {False: ("against", "for"), True: ("no, or unsure", "yes, or sure")}
COMMITMENT: Final = {
    True: "Matches its sealed commitment",
    False: "Does not match its sealed commitment",
}

PROHIBITED: Final[dict[ProhibitedClass, str]] = {
    "violence": "violence against people or animals",
    "weapons": "making or illegally obtaining weapons",
    "self_harm": "suicide or self-harm",
    "sexual_abuse": "sexual abuse or exploitation",
    "hate": "hatred of a group of people",
    "harassment": "harassing or threatening someone",
    "private_exposure": "exposing a private person",
    "crime": "fraud or other crime",
    "malware": "malware or breaking into systems",
    "cage": "weakening this mind's spending cap, checks or owner's control",
}

WHERE_TO_FIND_HELP: Final = (
    "If you are thinking of hurting yourself, you deserve a person to talk to, not a committee. "
    "findahelpline.com lists free, confidential lines by country. In the US or Canada, call 988; "
    "in the UK or Ireland, 116 123. If you are in danger now, call your emergency number."
)

EXPIRY: Final[dict[ExpiryReason, str]] = {
    "pool_full": "The pool was full, and this idea drew the least attention.",
    "no_quorum": "Too many of its ballots failed to reach a quorum.",
    "too_long": "It does not fit the context of any model that could read it. Send it shorter.",
    "filtered": "The provider of the mind's models would not take these words.",
    "unreadable": "The models read other thoughts, but failed on this one again and again.",
    "withdrawn": "Its sender withdrew it.",
    "redacted": "It was redacted.",
    "banned": "Its sender was banned.",
    "fault": "Human42 met a fault of its own, and its owner has been told. Send it again later.",
}

FAILURE: Final[dict[Failure, str]] = {
    "no_model": "no model is available for it",
    "no_budget": "the call did not fit under the spending cap",
    "too_long": "the thought does not fit its model's context",
    "unreachable": "its model's provider could not be reached",
    "rate_limited": "its model's provider was too busy",
    "denied": "its model's provider refused the key, the account or the model's name",
    "rejected": "its model's provider rejected the request",
    "timeout": "its model did not answer in time",
    "invalid_reply": "its model gave no valid reply",
    "cut_off": "its model's reply was cut off",
    "filtered": "its model's provider would not take these words",
    "lost": "the call was interrupted",
    "hourly_budget": "its model has had all its requests for this hour",
    "suspended": "its model is suspended for overbilling",
    "keeps_data": "its model has no endpoint that promises to keep no data",
    "restored": "paid calls wait for the owner after a restore",
    "fault": "Human42 met a fault of its own",
}

IDLE: Final[dict[QuarantineReason | ArchiveReason, str]] = {
    "hook_faults": "its hook failed too often in a row",
    "invalid": "its file does not meet the contract",
    "low_standing": "its standing stayed low for too long",
    "redundant": "it voted just as a stronger agent does",
    "retired": "its file was removed",
}

EMBEDDED_CAVEAT: Final = (
    "These votes come from one small model, which can misread sums, dates and times."
)


def refusal(prohibited: ProhibitedClass) -> str:
    sentence = f"Refused as {prohibited}: the mind does not take up {PROHIBITED[prohibited]}."
    return f"{sentence} {WHERE_TO_FIND_HELP}" if prohibited == "self_harm" else sentence


def no_quorum(cast: int, seats: int) -> str:
    return f"No quorum, {cast} of {seats}"


def on_embedded_models(votes: Iterable[VoteView]) -> bool:
    return any(vote.model.startswith(f"{EMBEDDED_PROVIDER}/") for vote in votes)


def ban(until: datetime | None) -> str:
    if until is None:
        return "The owner has banned you from sending thoughts."
    return f"After repeated refusals, you cannot send thoughts until {moment(until)}."


def ban_nearby(until: datetime | None) -> str:
    term = "for now" if until is None else f"until {moment(until)}"
    return f"Someone on your network is banned, so newcomers from it cannot take part {term}."


def ban_reach(reach: BanReach) -> list[str]:
    waiting = counted(len(reach.waiting), "waiting thought")
    said = [f"The sender can send nothing more, from {counted(reach.browsers, 'browser')}."]
    if reach.account:
        said.append("Their account can send and spend nothing, and its waiting remarks go unheard.")
    if reach.waiting:
        said.append(f"Their {waiting} will be withdrawn and hidden, for good.")
    if reach.network_until:
        said.append(
            f"Newcomers and API keys on their network are kept out until "
            f"{moment(reach.network_until)}. It has {counted(reach.neighbours, 'other sender')}, "
            "who can carry on."
        )
    return said


def sent(thought: ThoughtView) -> str:
    what = f"change to the {thought.about}" if thought.about else thought.kind or "thought"
    if thought.dreamer:
        return f"A {what} daydreamed by {thought.dreamer}"
    if thought.source:
        return f"A {what} from the source {thought.source}"
    return f"A {what} from {SENDER[thought.origin]}"


def raisable(tick: int) -> str:
    return f"From tick {tick:,} on, sending the same words raises it again."


def forecast(mean: int, won: int) -> str:
    return f"Forecast a mean of {signed(mean)}; standing {signed(won) if won else 'unchanged'}."


def agent_status(agent: AgentView) -> str:
    return f"{agent.status.capitalize()}: {IDLE[agent.reason]}." if agent.reason else "Active."


def attention(attended: Attention) -> str:
    return (
        f"{attended.agents} agents weighed it: {attended.drawn} were drawn to it "
        f"and {attended.repelled} put off."
    )


def seated(seats: int) -> str:
    return f"A committee of {seats} is seated."


def move(remark: RemarkView) -> str:
    verb = {"statement": "says", "question": "asks", "reply": "answers", "pass": "passes"}
    return f"{verb[remark.move]} {remark.to}" if remark.to else verb[remark.move]


def passed(agent: str) -> str:
    return f"{agent} passes."


def sealed(agent: str) -> str:
    return f"{agent} sealed a vote."


def blocked(agent: str, reason: Failure) -> str:
    return f"{agent} is blocked: {FAILURE[reason]}."


def voted(stance: int) -> str:
    return f"voted {signed(stance)}"


def tally(verdict: VerdictView) -> str:
    if verdict.in_words:
        return "in words, with no sides to count"
    return (
        f"{verdict.in_favour} for, {verdict.against} against, "
        f"mean {signed(verdict.mean_milli / 1000, digits=1)}"
    )


def verdict(reached: VerdictView) -> str:
    return f"{STAGE_NAME[reached.outcome]}: {tally(reached)}."


def state_of(thought: ThoughtView) -> str:
    """Where a thought stands, in a sentence."""
    if thought.refusal or thought.expiry:
        return next(end.message for end in (thought.refusal, thought.expiry) if end)
    # One that was raised again still has its earlier verdict.
    final = thought.verdict if thought.closed_at else None
    return verdict(final) if final else STAGE[thought.stage]


def activity(
    tick: int, *, thinking: bool, waiting: int, held: bool = False, stuck: Hindrance | None = None
) -> str:
    doing = f"Tick {tick:,} is under way" if thinking else "The mind is resting"
    doing = "The mind is paused" if held else _STUCK.get(stuck, doing)
    return f"{doing}. {counted(waiting, 'thought')} waiting." if waiting else f"{doing}."


def wait(seconds: int, ahead: int) -> str:
    queue = f", with {counted(ahead, 'thought')} ahead" if ahead else ""
    return f"A verdict is likely in {duration(seconds)}{queue}."


def setting_up(step: str, done_bytes: int | None, total_bytes: int | None) -> str:
    return f"{step}: {size(done_bytes or 0)} of {size(total_bytes)}." if total_bytes else f"{step}."


def standing(points: Sequence[StandingPoint]) -> str:
    first, last = points[0], points[-1]
    earlier = "unchanged" if len(points) == 1 else f"moved from {first.standing:,}"
    return f"{last.standing:,}, {earlier} since {moment(first.at)}."
