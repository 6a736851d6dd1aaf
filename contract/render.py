"""What the render gate measures of a renderer, and what the render grader makes of its pictures."""

from collections.abc import Iterable
from typing import Annotated, Final, Literal

from pydantic import Field

from contract.hooks import Digest
from contract.shape import Shape

# The moments of a committee that are pictured.
Moment = Literal["speaking", "graduated", "abandoned"]
Side = Literal["before", "after"]
Asked = Literal["speaker", "winner", "keenest", "opponent"]
Milli = Annotated[int, Field(ge=0, le=1000)]
Count = Annotated[int, Field(ge=0, le=10**9)]

RENDERER_FOLDER: Final = "observatory/"
PICTURE_MAX_BYTES: Final = 400_000


def touches_renderer(paths: Iterable[str]) -> bool:
    return any(path.startswith(RENDERER_FOLDER) for path in paths)


class RenderMeasures(Shape):
    """One renderer, over all of the gate's scenes."""

    legible_milli: Milli = Field(
        description="How much of its text is large, whole, uncovered and in strong contrast."
    )
    contrast_milli: Count = Field(description="The lowest contrast ratio of any text.")
    covered_milli: Milli = Field(description="The most of any one text that is covered.")
    smallest_text_px: Count
    axe_violations: Count
    size_bytes: Count
    frame_cost_percent: Count = Field(
        description="Its processor time for a frame, against the stock renderer's in the same run."
    )


class PicturePair(Shape):
    """The digests of two PNG files, which show one moment without a patch and with it."""

    moment: Moment
    before: Digest
    after: Digest


class GradedAnswer(Shape):
    """Whether the grader answered one question rightly from each of a pair's pictures."""

    moment: Moment
    asked: Asked
    before: bool
    after: bool
