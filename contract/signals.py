"""The mind's measures of itself. Each is in thousandths."""

from typing import Final, Literal

from pydantic import ConfigDict, Field

from contract.shape import Shape

Signal = Literal[
    "disagreement",
    "dissent",
    "fidelity",
    "forecast_error",
    "breadth",
    "participation",
    "quorum",
    "graduation",
    "foresight",
    "risk",
    "comprehension",
    "legibility",
    "grader_accuracy",
]
Winner = Literal["for", "against"]

SIGNAL_COMMITTEES: Final = 50
ANSWERS_NEEDED: Final = 20
COMMITTEE_SIGNALS: Final[dict[Signal, str]] = {
    "disagreement": "how far stances lie from their committee's mean",
    "dissent": "the share of ballots with seats on both sides",
    "fidelity": "how closely stances follow their agents' values",
    "forecast_error": "how far forecasts miss the committee's mean",
    "breadth": "different agents per seat taken",
    "participation": "the share of turns in which a seat speaks",
    "quorum": "the share of ballots that reach a quorum",
    "graduation": "the share of proposals and changes that graduate",
    "foresight": "the long-term value of what graduates",
    "risk": "the safety risk of what graduates",
}
DISPLAY_SIGNALS: Final[dict[Signal, str]] = {
    "comprehension": "the share of visitors' answers that name the side that won",
    "legibility": "how much of the display's text is large, whole, uncovered and in contrast",
    "grader_accuracy": "the share of questions that a model answers rightly from the display",
}
SIGNAL_MEANINGS: Final = COMMITTEE_SIGNALS | DISPLAY_SIGNALS
# The mind may read these, and never aim at them.
ENGAGEMENT: Final = (
    "visit",
    "view",
    "share",
    "revenue",
    "income",
    "tip",
    "engage",
    "click",
    "like",
    "answer",
    "respon",
    "suggest",
)


class NewAnswer(Shape):
    # FastAPI warns about a body whose schema is built late.
    model_config = ConfigDict(defer_build=False)

    renderer: str = Field(max_length=64, description="The id of the one that was on show.")
    ballot: str = Field(max_length=64)
    side: Literal[Winner, "unsure"]


class LegibilityView(Shape):
    renderer: str
    signals: dict[Signal, int] = Field(description="One that is not yet measured is left out.")
    answers: int = Field(description="This is engagement, at which no scorecard can aim.")
