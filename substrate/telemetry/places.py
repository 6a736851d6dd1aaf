"""Where a span belongs in a trace.

Work passes from a request to a workflow through the log, which carries no trace header. So the ids
are derived from the thought's or the workflow's own, and every process arrives at the same ones.
"""

import hashlib
from dataclasses import dataclass

from contract import steps


@dataclass(frozen=True)
class SpanContext:
    trace_id: int
    span_id: int


def place_of(subject: str, part: str = "workflow") -> SpanContext:
    return SpanContext(_number(subject, 16), _number(f"{subject} {part}", 8))


def idea_place(thought: str) -> SpanContext:
    return place_of(steps.idea_workflow_id(thought))


def arrival_place(thought: str) -> SpanContext:
    """The root of a thought's trace."""
    return place_of(steps.idea_workflow_id(thought), "arrival")


def _number(words: str, size_bytes: int) -> int:
    return int.from_bytes(hashlib.sha256(words.encode()).digest()[:size_bytes])
