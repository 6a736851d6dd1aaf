"""The pieces from which commands lay out their output."""

import colorsys
from collections.abc import Iterable
from typing import Any, Final, Self

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Span, Text

LABEL_WIDTH: Final = 10


class Entry:
    """A label and its text, which folds under itself."""

    def __init__(self, label: str, *parts: str | Text) -> None:
        self._label = label
        self._text = Text.assemble(*parts)

    def wire(self) -> list[Any]:
        spans = [(span.start, span.end, str(span.style)) for span in self._text.spans]
        return [self._label, self._text.plain, spans]

    @classmethod
    def from_wire(cls, wired: list[Any]) -> Self:
        label, words, spans = wired
        return cls(label, Text(words, spans=[Span(*each) for each in spans]))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = self._text.wrap(console, max(options.max_width - LABEL_WIDTH - 1, 20))
        for number, line in enumerate(lines):
            line.rstrip()
            label = "" if number else self._label
            yield Text.assemble((f"{label:<{LABEL_WIDTH}} ", "bold"), line)


def entries(label: str, lines: Iterable[str | Text]) -> list[Entry]:
    return [Entry("" if number else label, line) for number, line in enumerate(lines)]


def agent_name(name: str, hue: int) -> Text:
    red, green, blue = (round(255 * part) for part in colorsys.hls_to_rgb(hue / 360, 0.55, 0.6))
    return Text(name, style=f"rgb({red},{green},{blue})")
