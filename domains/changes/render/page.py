"""What is in the frame, as Chromium reports it. A renderer's scripts have no part in this."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

Json = dict[str, Any]

_PICTURE_STYLES: Final = ("background-image", "mask-image", "border-image-source", "content")
STYLES: Final = (
    *("opacity", "visibility", "font-size", "overflow-x", "position", "list-style-image"),
    *_PICTURE_STYLES,
)
_FORBIDDEN: Final = frozenset(
    {"a", "button", "input", "textarea", "select", "form", "details", "dialog", "marquee"}
    | {"img", "image", "feimage", "video", "audio", "iframe", "object", "embed"}
)
_CONTROL_ATTRIBUTES: Final = frozenset({"contenteditable", "tabindex", "popover", "aria-live"})
_CONTROL_ROLES: Final = re.compile(r"button|link|box|dialog|alert|status|form|menu|switch|radio")
_SPOKEN_ATTRIBUTES: Final = frozenset({"title", "aria-label", "aria-description", "alt"})
_ELEMENT: Final = 1
# A line that is cut shorter than this is taken for one that is left out.
_LINE_SHOWN: Final = 0.6


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    def within(self, other: "Box") -> "Box":
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(x, y, max(right - x, 0), max(bottom - y, 0))

    def grown(self, across: float, down: float) -> "Box":
        return Box(self.x - across, self.y - down, self.width + 2 * across, self.height + 2 * down)

    def gap_to(self, other: "Box") -> float:
        (x, y), (other_x, other_y) = self.centre, other.centre
        across = abs(x - other_x) - (self.width + other.width) / 2
        down = abs(y - other_y) - (self.height + other.height) / 2
        return math.hypot(max(across, 0), max(down, 0))


@dataclass(frozen=True)
class Piece:
    """One node's text, unless it is styled to be invisible."""

    text: str
    # The parts of its lines that nothing clips, and their share of the whole.
    lines: Sequence[Box]
    share: float
    font_px: float

    def gap_to(self, box: Box) -> float:
        return min((line.gap_to(box) for line in self.lines), default=math.inf)


@dataclass(frozen=True)
class Page:
    pieces: Sequence[Piece]
    # The words that only a tooltip or a screen reader gives.
    labels: Sequence[str]
    forbidden: Sequence[str]


def read_page(snapshot: Json, frame_id: str, size: tuple[int, int]) -> Page:
    """`snapshot` is the answer to DOMSnapshot.captureSnapshot, asked for STYLES."""
    strings = snapshot["strings"]
    own = next(each for each in snapshot["documents"] if strings[each["frameId"]] == frame_id)
    document = _Document(own, strings, Box(0, 0, *size))
    labels = [
        value
        for node in range(len(document.parents))
        for name, value in document.attributes(node).items()
        if name in _SPOKEN_ATTRIBUTES
    ]
    return Page(list(document.pieces()), labels, sorted(set(document.forbidden())))


class _Document:
    def __init__(self, captured: Json, strings: Sequence[str], frame: Box) -> None:
        self._captured, self._strings, self._frame = captured, strings, frame
        self._nodes, layout = captured["nodes"], captured["layout"]
        self.parents = self._nodes["parentIndex"]
        self._styles: dict[int, dict[str, str]] = {}
        self._bounds: dict[int, Box] = {}
        laid_out = zip(layout["nodeIndex"], layout["styles"], layout["bounds"], strict=True)
        for node, styles, bounds in laid_out:
            if styles and node not in self._styles:
                self._styles[node] = dict(zip(STYLES, map(self._string, styles), strict=True))
                self._bounds[node] = Box(*bounds)

    def attributes(self, node: int) -> dict[str, str]:
        flat = [self._string(each) for each in self._nodes["attributes"][node]]
        return dict(zip(flat[::2], flat[1::2], strict=True))

    def pieces(self) -> Iterator[Piece]:
        layout, boxes = self._captured["layout"], self._captured["textBoxes"]
        lines_of = defaultdict(list)
        for place, bounds in zip(boxes["layoutIndex"], boxes["bounds"], strict=True):
            lines_of[place].append(Box(*bounds))
        for place, lines in lines_of.items():
            node, text = layout["nodeIndex"][place], self._string(layout["text"][place])
            if not text.strip() or (clip := self._clip(node)) is None:
                continue
            cut = ((line, line.within(clip)) for line in lines)
            shown = [
                part for line, part in cut if part.area and part.height > _LINE_SHOWN * line.height
            ]
            share = sum(part.width for part in shown) / (sum(line.width for line in lines) or 1)
            # A transform changes the height of a line, and not the size of its font.
            font_px = min(float(self._styles[node]["font-size"][:-2]), lines[0].height)
            yield Piece(text, shown, share, font_px)

    def forbidden(self) -> Iterator[str]:
        for node, name in enumerate(map(self._string, self._nodes["nodeName"])):
            attributes = self.attributes(node)
            if name.lower() in _FORBIDDEN:
                yield f"the element <{name.lower()}>"
            yield from (f"the attribute {each}" for each in _CONTROL_ATTRIBUTES & set(attributes))
            if role := _CONTROL_ROLES.search(attributes.get("role", "")):
                yield f"a role such as {role[0]}"
            styles = self._styles.get(node, {})
            yield from (f"a picture in {each}" for each in styles if "data:" in styles[each])

    def _clip(self, node: int) -> Box | None:
        """The area in which its text can show, or None if it is invisible."""
        if self._styles[node]["visibility"] != "visible":
            return None
        clip, positioned = self._frame, ""
        while node >= 0:
            if self._nodes["nodeType"][node] == _ELEMENT and (styles := self._styles.get(node)):
                if float(styles["opacity"]) == 0:
                    return None
                holds = positioned != "fixed" and not (
                    positioned == "absolute" and styles["position"] == "static"
                )
                if holds and styles["overflow-x"] != "visible":
                    clip = clip.within(self._bounds[node])
                positioned = styles["position"] if holds else positioned
            node = self.parents[node]
        return clip

    def _string(self, place: int) -> str:
        return self._strings[place] if place >= 0 else ""
