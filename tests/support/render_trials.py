"""Stands in for the render gate's sandbox, in tests of what follows from its verdict."""

import io

from PIL import Image

from contract.render import PICTURE_SIZE, RenderMeasures
from domains.changes.checking import PatchChecker
from domains.changes.render.gate import Drawn, Verdict
from substrate.runners.runner import Outcome

STYLE = "observatory/styles/zz.css"
# Each picture is of one colour. Its red says which side it is from, and its green which moment.
MOMENTS = ("speaking", "graduated", "abandoned")
BEFORE, AFTER = 10, 20


def png(colour, size=PICTURE_SIZE, kind="PNG", **options):
    Image.new("RGB", size, colour).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def side_and_moment(picture):
    red, green, _ = Image.open(io.BytesIO(picture)).convert("RGB").getpixel((0, 0))
    return red, MOMENTS[green]


def drawn(side, legible_milli):
    measures = RenderMeasures(
        legible_milli=legible_milli,
        contrast_milli=7000,
        covered_milli=0,
        smallest_text_px=12,
        axe_violations=0,
        size_bytes=30_000,
        frame_cost_percent=100,
    )
    pictures = {moment: png((side, place, 0)) for place, moment in enumerate(MOMENTS)}
    return Drawn(measures=measures, pictures=pictures)


class Trials:
    def __init__(self, mind, browser="sh"):
        """Any program that is on the PATH will do for a browser."""
        self.jobs = []
        self.verdict = Verdict(before=drawn(BEFORE, 700), after=drawn(AFTER, 850))
        object.__setattr__(mind.running, "patch_checker", PatchChecker(self, browser))

    async def run(self, job):
        self.jobs.append(job)
        return Outcome(artifact=self.verdict.model_dump_json().encode())


async def restyled(mind, text="Make the words easier to read", style=".x { color: red; }\n"):
    return await mind.patched(text, "", style, STYLE)
