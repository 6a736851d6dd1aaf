"""The picture that goes with a shared link: the thought, every stance and the verdict."""

import colorsys
import io
from collections import Counter
from collections.abc import Iterator
from typing import Final

from PIL import Image, ImageDraw

from api.pages.share_text import is_legible, joined, reads_from_the_right, width_of, write_line
from contract import figures
from contract.text import quote_for_terminal, shortened
from contract.views import ThoughtView
from contract.vocabulary import STANCE_MAX
from contract.wording import thought_wording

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


def draw_share_image(thought: ThoughtView) -> bytes:
    image = Image.new("RGB", (WIDTH * _SCALE, HEIGHT * _SCALE), _NIGHT)
    pen = ImageDraw.Draw(image)
    _write(pen, _MARGIN, 72, "Human42", 32, _INK, bold=True)
    _write(pen, WIDTH - _MARGIN, 72, thought_wording.TAGLINE, 26, _DIM, before_x=1)
    _draw_text(pen, thought)
    if thought.verdict:
        _draw_stances(pen, thought)
    name = thought_wording.STAGE_NAME[thought.stage].upper()
    colour = _OUTCOME.get(thought.stage, _DIM)
    width = width_of(name, 34 * _SCALE, bold=True) / _SCALE + 40
    pen.rectangle(_scaled(_MARGIN, 528, _MARGIN + width, 584), outline=colour, width=3 * _SCALE)
    _write(pen, _MARGIN + 20, 568, name, 34, colour, bold=True)
    said = (
        thought_wording.tally(thought.verdict)
        if thought.verdict
        else thought_wording.STAGE[thought.stage]
    )
    _write(pen, _MARGIN + width + 24, 568, said, 34, _INK)
    encoded = io.BytesIO()
    image.reduce(_SCALE).save(encoded, "PNG")
    return encoded.getvalue()


def _draw_text(pen: ImageDraw.ImageDraw, thought: ThoughtView) -> None:
    quoted = thought.text and quote_for_terminal(shortened(thought.text, _TEXT_MAX_CHARS))
    text = joined(quoted if quoted and is_legible(quoted) else thought_wording.sent(thought))
    for size in _TEXT_SIZES:
        lines, room = list(_wrapped(text, size)), int(_TEXT_HEIGHT / (size * 1.15))
        if len(lines) <= room:
            break
    else:
        lines = [*lines[: room - 1], lines[room - 1][:-3] + "…”"]
    mirrored = reads_from_the_right(text)
    for number, line in enumerate(lines):
        x, y = WIDTH - _MARGIN if mirrored else _MARGIN, 112 + size * (0.9 + 1.15 * number)
        _write(pen, x, y, line, size, _INK, before_x=mirrored, from_the_right=mirrored)


def _draw_stances(pen: ImageDraw.ImageDraw, thought: ThoughtView) -> None:
    step = (WIDTH - 2 * _MARGIN - 40) / (2 * STANCE_MAX)
    pen.line(_scaled(_MARGIN, _AXIS_Y, WIDTH - _MARGIN, _AXIS_Y), _RULE, 2 * _SCALE)
    for stance in range(-STANCE_MAX, STANCE_MAX + 1, 5):
        x = WIDTH / 2 + stance * step
        pen.line(_scaled(x, _AXIS_Y, x, _AXIS_Y + 10), _RULE, 2 * _SCALE)
        _write(pen, x, _AXIS_Y + 38, figures.signed(stance), 24, _DIM, before_x=0.5)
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
    room, line = (WIDTH - 2 * _MARGIN) * _SCALE, ""
    for character in text:
        line += character
        if width_of(line, size * _SCALE) > room:
            whole, space, line = line.rpartition(" ")
            if not space:
                whole, line = line[:-1], line[-1]
            yield whole
    yield line


def _write(
    pen: ImageDraw.ImageDraw,
    x: float,
    y: float,
    text: str,
    size: int,
    colour: str,
    *,
    bold: bool = False,
    before_x: float = 0,
    from_the_right: bool = False,
) -> None:
    """`before_x` is the share of the line that lies to the left of `x`."""
    start = x * _SCALE - before_x * width_of(text, size * _SCALE, bold=bold), y * _SCALE
    write_line(pen, start, text, size * _SCALE, colour, bold=bold, from_the_right=from_the_right)


def _scaled(*lengths: float) -> list[float]:
    return [length * _SCALE for length in lengths]
