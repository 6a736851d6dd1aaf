"""The program that the user typed, which outlasts any one release and so is the one to suggest."""

from typing import Final

TYPED_VARIABLE: Final = "HUMAN42_TYPED_PROGRAM"
