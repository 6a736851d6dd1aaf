"""The gate's pictures are PNG files of one size, with a palette and nothing else in them."""

import io

from PIL import Image

from contract.render import PICTURE_MAX_BYTES, PICTURE_SIZE


def from_screenshot(screenshot: bytes) -> bytes:
    image = Image.open(io.BytesIO(screenshot)).convert("RGB")
    return _encoded(image.resize(PICTURE_SIZE, Image.Resampling.BOX))


def rewritten(claimed: bytes) -> bytes | None:
    """Only its pixels are kept. None unless it is such a picture."""
    if len(claimed) > PICTURE_MAX_BYTES:
        return None
    try:
        image = Image.open(io.BytesIO(claimed), formats=["PNG"])
        return _encoded(image.convert("RGB")) if image.size == PICTURE_SIZE else None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None


def _encoded(image: Image.Image) -> bytes:
    image.info.clear()
    file = io.BytesIO()
    # The cheaper methods merge the dark shades that most of a frame is made of.
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "PNG")
    return file.getvalue()
