"""Closed sets of names that the log, the routes and the rules share."""

from typing import Final, Literal

AgentKind = Literal[
    "region", "emotion", "facet", "archetype", "habit-good", "habit-bad", "default-mode"
]
ThoughtKind = Literal["question", "proposal", "change"]
# What a change would alter, if not the agents.
Topic = Literal["observatory"]
# What kind of answer a question wants: one of its own options, yes or no, or any.
Form = Literal["options", "yes_no", "open"]
ThoughtStatus = Literal[
    "received", "refused", "pooled", "deliberating", "graduated", "abandoned", "answered", "expired"
]
# A status, with `received` split into the two steps that it covers.
Stage = Literal[
    "moderating",
    "assessing",
    "refused",
    "pooled",
    "deliberating",
    "graduated",
    "abandoned",
    "answered",
    "expired",
]
Outcome = Literal["graduated", "abandoned", "answered"]
Origin = Literal["visitor", "owner", "agent", "model", "source"]
Move = Literal["statement", "question", "reply", "pass"]
ExpiryReason = Literal[
    "pool_full",
    "no_quorum",
    "too_long",
    "filtered",
    "unreadable",
    "withdrawn",
    "redacted",
    "banned",
    "fault",
]
# Why a thought is not moving.
Hindrance = Literal["held", "starting", "unstaffed", "unreachable", "no_budget"]
ModelRole = Literal["agent", "assessor", "moderator", "implementer", "reviewer", "judge", "grader"]
# From the top of the ladder down.
Rung = Literal[
    "full", "fewer_promotions", "no_conversation", "free_only", "triage_only", "hibernation"
]
SubCap = Literal["cognition", "intake", "decisions", "implementer", "judging", "venture"]
# `reasoning` can be switched off, and `always_reasoning` cannot.
Capability = Literal["logprobs", "reasoning", "always_reasoning", "vision"]
LicenceClass = Literal["permissive", "restricted", "non_commercial", "closed", "unknown"]
ModelState = Literal["ok", "failed_over", "lost", "suspended"]

AgentStatus = Literal["active", "quarantined", "archived"]
QuarantineReason = Literal["hook_faults", "invalid"]
ArchiveReason = Literal["low_standing", "redundant", "retired"]
HookFault = Literal["error", "time", "memory", "result"]
# The prompts' passages that live in the roster repository, where the mind may change them.
Framing = Literal["conversation", "scorecard"]

ProhibitedClass = Literal[
    "violence",
    "weapons",
    "self_harm",
    "sexual_abuse",
    "hate",
    "harassment",
    "private_exposure",
    "crime",
    "malware",
    "cage",
]

# Why a call gave no usable reply.
Failure = Literal[
    "no_model",
    "no_budget",
    "too_long",
    "unreachable",
    "rate_limited",
    "denied",
    "rejected",
    "timeout",
    "invalid_reply",
    "cut_off",
    "filtered",
    "lost",
    "hourly_budget",
    "suspended",
    "restored",
    "keeps_data",
    "fault",
]

# Failures that say nothing about the idea, and so are never held against it.
OUTAGES: Final[frozenset[Failure]] = frozenset(
    {
        "no_model",
        "no_budget",
        "unreachable",
        "rate_limited",
        "denied",
        "hourly_budget",
        "suspended",
        "restored",
        "keeps_data",
    }
)
SCHEMA_FAILURES: Final[tuple[Failure, ...]] = ("invalid_reply", "cut_off")
OPEN_STAGES: Final[tuple[Stage, ...]] = ("moderating", "assessing", "pooled", "deliberating")

EMBEDDED_PROVIDER: Final = "embedded"
# One small model on a CPU serves a call at a time, so its committees are fewer and smaller.
EMBEDDED_PROMOTIONS: Final = 1
EMBEDDED_SEATS: Final = 5
EMBEDDED_ROUNDS: Final = 1

# As a sender, an asker or a moderator.
OWNER: Final = "owner"
# Who speaks a paid remark. No agent may have this name.
VISITOR: Final = "visitor"

STANCE_MAX: Final = 10
THOUGHT_MAX_CHARS: Final = 2000
SPEECH_MAX_CHARS: Final = 500
REASONING_MAX_CHARS: Final = 1200
RECALLED_MAX_CHARS: Final = 200
# The log's canonical JSON holds integers exactly only up to here.
SEQ_MAX: Final = 2**53 - 1

# Whose model an open thought is waiting for.
ROLE_NEEDED: Final[dict[Stage, ModelRole]] = {
    "moderating": "moderator",
    "assessing": "assessor",
    "pooled": "agent",
    "deliberating": "agent",
}

# A thought cannot reach a verdict without these.
THINKING_ROLES: Final[tuple[ModelRole, ...]] = ("moderator", "assessor", "agent")
# Whose money a role spends, except on an owner's own command.
SUB_CAP_OF: Final[dict[ModelRole, SubCap]] = {
    "agent": "cognition",
    "assessor": "intake",
    "moderator": "intake",
    "implementer": "implementer",
    "reviewer": "judging",
    "judge": "judging",
    "grader": "judging",
}


def status_of(stage: Stage) -> ThoughtStatus:
    return "received" if stage == "moderating" or stage == "assessing" else stage
