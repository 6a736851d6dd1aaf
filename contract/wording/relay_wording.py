"""What a relay says of itself."""

from typing import Final

from contract.figures import duration

_MISSING: Final = {
    "engine": "The mind's engine is away.",
    "gate": "This relay cannot reach the mind.",
    "api": "The mind's own site is away.",
    "database": "The mind's log cannot be read.",
}
NO_WORDS: Final = "Its words are held back until it can check that none has been redacted."
NO_COPY: Final = "This relay has no copy of that, and cannot get one just now."
TRY_AGAIN: Final = "Try again in a moment."
NOT_SENT: Final = "This relay cannot reach the mind's own site, so nothing has been sent."
ARRIVED: Final = "Nothing has been sent yet: you were on a relay, and this is the mind's own site."
SEND_HERE: Final = "Send it from here."


def outage(missing: str, age_seconds: int) -> str:
    return f"{_MISSING[missing]} What you see is {duration(age_seconds)} old."


def busy(age_seconds: int) -> str:
    return f"This relay is busy. What you see is {duration(age_seconds)} old."
