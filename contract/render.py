"""What the render gate measures of a renderer, and what the render grader makes of its pictures."""

from collections.abc import Iterable
from typing import Annotated, Final, Literal, get_args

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
PICTURE_SIZE: Final = (960, 600)
# Even noise fits, at a byte for each pixel.
PICTURE_MAX_BYTES: Final = 600_000


def touches_renderer(paths: Iterable[str]) -> bool:
    return any(path.startswith(RENDERER_FOLDER) for path in paths)


class RenderMeasures(Shape):
    """One renderer, over all of the gate's scenes."""

    legible_milli: Milli = Field(
        description="How near its text comes to 16 px, a contrast of 7 and being uncovered."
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
    before: Digest | None = None
    after: Digest


class RenderReport(Shape):
    """What a runner says of a patch that passed the gate."""

    before: RenderMeasures | None = None
    after: RenderMeasures
    pictures: tuple[PicturePair, ...] = Field(max_length=len(get_args(Moment)))


class GradedAnswer(Shape):
    """Whether the grader answered one question rightly from each of a pair's pictures."""

    moment: Moment
    asked: Asked
    before: bool
    after: bool


class RenderView(Shape):
    before: RenderMeasures | None = None
    after: RenderMeasures
    pictures: tuple[PicturePair, ...] = Field(
        description="Once it is merged. Each is at `/changes/pictures/{digest}.png`."
    )
    grader: str | None = None
    answers: tuple[GradedAnswer, ...] = ()
