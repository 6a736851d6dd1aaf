"""What the page asks a visitor about the display."""

from typing import Final

QUESTION: Final = "Which side won?"
SIDES: Final = {"for": "For", "against": "Against", "unsure": "I could not tell"}
DECLINE: Final = "Don't ask"
THANKS: Final = "Thank you. Answers show the mind whether its display works."
UNSENT: Final = "The answer did not get through."

SUGGEST: Final = "Suggest a display fix"
SUGGEST_PROMPT: Final = "What is hard to see or follow?"
SUGGEST_NOTICE: Final = "A committee will weigh it, and the mind may redraw itself."
