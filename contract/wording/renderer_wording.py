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
}
