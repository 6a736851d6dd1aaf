"""What two screenshots of one moment show: one as it is, and one with its text made transparent."""

import io
from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from domains.changes.render.page import Box, Piece

Pixels = NDArray[np.uint8]

_LEVELS: Final = np.arange(256) / 255
# WCAG's relative luminance.
_LINEAR: Final = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_WEIGHTS: Final = np.array([0.2126, 0.7152, 0.0722])
# A stretch of text this wide always has a stroke in it.
_STRETCH_EM: Final = 1.5
_INKED_RATIO: Final = 1.15
_EDGE_LEVELS: Final = 12
_EDGE_SHARE: Final = 0.1
_HUE_DEGREES: Final = 25


@dataclass(frozen=True)
class Ink:
    """How a piece of text comes out."""

    contrast: float
    # The share of it that leaves no mark.
    covered: float


class Screenshots:
    def __init__(self, whole: bytes, textless: bytes, width_px: int) -> None:
        self._whole, self._textless = (
            np.asarray(Image.open(io.BytesIO(png)).convert("RGB")) for png in (whole, textless)
        )
        self._scale = self._whole.shape[1] / width_px

    def ink_of(self, piece: Piece) -> Ink:
        ratios = []
        for line in piece.lines:
            with_text, without = (
                _LINEAR[self._crop(each, line)] @ _WEIGHTS + 0.05
                for each in (self._whole, self._textless)
            )
            if with_text.size:
                columns = np.maximum(with_text / without, without / with_text).max(axis=0)
                count = int(line.width / (_STRETCH_EM * max(piece.font_px, 1)))
                stretches = np.array_split(columns, min(max(count, 1), len(columns)))
                ratios += [float(each.max()) for each in stretches]
        if not (inked := sorted(ratio for ratio in ratios if ratio >= _INKED_RATIO)):
            return Ink(1, 1)
        # A thin stroke, such as a comma's, never reaches its full colour.
        return Ink(inked[len(inked) // 5], 1 - len(inked) / len(ratios))

    def has_body(self, box: Box) -> bool:
        """Whether something ends at about each side of the box, as a shape that fills it does."""
        slack = 1.5 + _EDGE_SHARE * min(box.width, box.height)
        left, right = box.x - slack, box.x + box.width - slack
        top, bottom = box.y - slack, box.y + box.height - slack
        upright = (Box(x, box.y, 2 * slack, box.height) for x in (left, right))
        level = (Box(box.x, y, box.width, 2 * slack) for y in (top, bottom))
        strips = [
            *(self._crop(self._textless, side).swapaxes(0, 1) for side in upright),
            *(self._crop(self._textless, side) for side in level),
        ]
        step = max(round(self._scale), 2)
        steps = (np.abs(strip[step:].astype(np.int16) - strip[:-step]) for strip in strips)
        return all(each.size and each.max() >= _EDGE_LEVELS for each in steps)

    def share_in_hue(self, box: Box, degrees: float) -> float:
        if not (inside := self._crop(self._textless, box)).size:
            return 0
        hsv = np.asarray(Image.fromarray(inside).convert("HSV")) / 255
        apart = np.abs((hsv[..., 0] * 360 - degrees + 180) % 360 - 180)
        return float(np.mean((apart < _HUE_DEGREES) & (hsv[..., 1] > 0.25) & (hsv[..., 2] > 0.2)))

    def _crop(self, pixels: Pixels, box: Box) -> Pixels:
        left, top, right, bottom = (
            max(round(each * self._scale), 0)
            for each in (box.x, box.y, box.x + box.width, box.y + box.height)
        )
        return pixels[top:bottom, left:right]
