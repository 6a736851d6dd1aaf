"""The words that a renderer may show, and those that the page puts around it."""

from typing import Final

from contract.wording import thought_wording

# A renderer gets these as `view.words`, and has none of its own.
WORDS: Final = {
    "kinds": thought_wording.KINDS,
    "outcomes": thought_wording.OUTCOME_NAME,
    "visitor": "visitor",
    "withheld": thought_wording.WITHHELD,
    "for": "For",
    "against": "Against",
    "sealed": "Sealed",
    "quotes": ["“", "”"],
    "meanings": {name: thought_wording.STAGE[name] for name in ("graduated", "abandoned")},
    "tooWeak": "Support was too weak to carry it.",
    "sealing": "Each seat votes under seal. The votes are opened together.",
    "sitting": thought_wording.STAGE_NAME["deliberating"],
    "idle": "No committee is sitting.",
    "agents": "Each dot is an agent",
    "caring": "Brighter agents care more",
    "waiting": "waiting",
}

FRAME_TITLE: Final = "The mind's drawing of itself. The debate is also given as text."
BY_THE_MIND: Final = "The mind's own code draws what is inside this border."
STOCK_CHOSEN: Final = "You chose the stock view, in place of the mind's own."
FELL_BACK: Final = "The mind's own view failed, so this is the stock one."
STOCK_VIEW: Final = "Stock view"
