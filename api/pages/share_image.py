"""The picture that goes with a shared link: the thought, every stance and the verdict."""

import colorsys
import io
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Final

from PIL import Image, ImageDraw, ImageFont

from contract import figures, wording
from contract.text import quote_for_terminal, shortened
from contract.views import ThoughtView
from contract.vocabulary import STANCE_MAX

WIDTH, HEIGHT = 1200, 630
# Drawn larger and then reduced, since Pillow's shapes have hard edges.
_SCALE: Final = 2
_MARGIN: Final = 72
_AXIS_Y: Final = 452
_NIGHT, _INK, _DIM, _RULE = "#0a0d16", "#eef1f7", "#a3acc0", "#4a546b"
_OUTCOME: Final = {"graduated": "#6fe0a8", "abandoned": "#ff9884", "answered": "#8fc4ff"}
_TEXT_SIZES: Final = (76, 62, 50, 42)
_TEXT_HEIGHT: Final = 215
_TEXT_MAX_CHARS: Final = 260
_NOT_A_CHARACTER: Final = "\uffff"


def draw_share_image(thought: ThoughtView) -> bytes:
    image = Image.new("RGB", (WIDTH * _SCALE, HEIGHT * _SCALE), _NIGHT)
    pen = ImageDraw.Draw(image)
    _write(pen, _MARGIN, 72, "Human42", "Bold", 32, _INK)
    _write(pen, WIDTH - _MARGIN, 72, wording.TAGLINE, "Regular", 26, _DIM, anchor="rs")
    _draw_text(pen, thought)
    if thought.verdict:
        _draw_stances(pen, thought)
    name = wording.STAGE_NAME[thought.stage].upper()
    colour = _OUTCOME.get(thought.stage, _DIM)
    width = _font("Bold", 34).getlength(name) / _SCALE + 40
    pen.rectangle(_scaled(_MARGIN, 528, _MARGIN + width, 584), outline=colour, width=3 * _SCALE)
    _write(pen, _MARGIN + 20, 568, name, "Bold", 34, colour)
    said = wording.tally(thought.verdict) if thought.verdict else wording.STAGE[thought.stage]
    _write(pen, _MARGIN + width + 24, 568, said, "Regular", 34, _INK)
    encoded = io.BytesIO()
    image.reduce(_SCALE).save(encoded, "PNG")
    return encoded.getvalue()


def _draw_text(pen: ImageDraw.ImageDraw, thought: ThoughtView) -> None:
    quoted = thought.text and quote_for_terminal(shortened(thought.text, _TEXT_MAX_CHARS))
    # The link's title carries words in a script that the font lacks.
    text = quoted if quoted and all(map(_has_glyph, set(quoted))) else wording.sent(thought)
    for size in _TEXT_SIZES:
        lines, room = list(_wrapped(text, size)), int(_TEXT_HEIGHT / (size * 1.15))
        if len(lines) <= room:
            break
    else:
        lines = [*lines[: room - 1], lines[room - 1][:-3] + "…”"]
    for number, line in enumerate(lines):
        _write(pen, _MARGIN, 112 + size * (0.9 + 1.15 * number), line, "Regular", size, _INK)


def _draw_stances(pen: ImageDraw.ImageDraw, thought: ThoughtView) -> None:
    step = (WIDTH - 2 * _MARGIN - 40) / (2 * STANCE_MAX)
    pen.line(_scaled(_MARGIN, _AXIS_Y, WIDTH - _MARGIN, _AXIS_Y), _RULE, 2 * _SCALE)
    for stance in range(-STANCE_MAX, STANCE_MAX + 1, 5):
        x = WIDTH / 2 + stance * step
        pen.line(_scaled(x, _AXIS_Y, x, _AXIS_Y + 10), _RULE, 2 * _SCALE)
        _write(pen, x, _AXIS_Y + 38, figures.signed(stance), "Regular", 24, _DIM, anchor="ms")
    hues = {seat.agent: seat.hue for seat in thought.committees[-1].seats}
    votes = thought.votes or ()
    rise = min(42, 84 / max(max(Counter(vote.stance for vote in votes).values()) - 1, 1))
    piled: Counter[int] = Counter()
    for vote in votes:
        x, y = WIDTH / 2 + vote.stance * step, _AXIS_Y - 24 - rise * piled[vote.stance]
        piled[vote.stance] += 1
        red, green, blue = colorsys.hls_to_rgb(hues[vote.agent] / 360, 0.68, 0.75)
        colour = round(red * 255), round(green * 255), round(blue * 255)
        pen.circle(_scaled(x, y), 20 * _SCALE, colour, _NIGHT, 2 * _SCALE)


def _wrapped(text: str, size: int) -> Iterator[str]:
    font, room, line = _font("Regular", size), (WIDTH - 2 * _MARGIN) * _SCALE, ""
    for character in text:
        line += character
        if font.getlength(line) > room:
            whole, space, line = line.rpartition(" ")
            if not space:
                whole, line = line[:-1], line[-1]
            yield whole
    yield line


def _has_glyph(character: str) -> bool:
    font = _font("Regular", 12)
    return bytes(font.getmask(character)) != bytes(font.getmask(_NOT_A_CHARACTER))


def _write(
    pen: ImageDraw.ImageDraw,
    x: float,
    y: float,
    text: str,
    weight: str,
    size: int,
    colour: str,
    anchor: str = "ls",
) -> None:
    pen.text((x * _SCALE, y * _SCALE), text, colour, _font(weight, size), anchor)


@cache
def _font(weight: str, size: int) -> ImageFont.FreeTypeFont:
    path = files("font_source_sans_pro") / "files" / f"SourceSansPro-{weight}.ttf"
    return ImageFont.truetype(str(path), size * _SCALE)


def _scaled(*lengths: float) -> list[float]:
    return [length * _SCALE for length in lengths]
