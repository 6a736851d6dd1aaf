"""The subjects of a thought's commits, by which they are found in the repository's history."""

import re


def carrying_out(thought: str) -> str:
    return f"Carry out thought {thought}"


def reverting(thought: str) -> str:
    return f"Revert thought {thought}"


def taking_out(thought: str) -> str:
    return f"Take out redacted words ({thought})"


def thought_taken_out_by(subject: str) -> str | None:
    found = re.fullmatch(r"Take out redacted words \((\w+)\)", subject)
    return found[1] if found else None
