"""The runner's side of the render gate: it starts the trial in a sandbox, and reads its verdict."""

import logging
import shutil
import sys
import time
from importlib.util import find_spec
from typing import Final

from pydantic import ConfigDict, ValidationError

from contract.render import Moment, RenderMeasures
from contract.runs import RunLimits
from contract.shape import Shape
from substrate.git.trees import Tree
from substrate.renderer.files import renderer_files
from substrate.runners.runner import Job, Runner

# Enough for a machine that is busy with twenty other things.
LIMITS: Final = RunLimits(seconds=900, disk_bytes=400_000_000, artifact_bytes=6_000_000)
# A waiting patch is tried every minute, and a browser that fails can take as long to do so.
_TROUBLE_SECONDS: Final = 600
# Debian's `chromium` is a script that needs files in /etc, which a sandbox is not shown.
_BROWSERS: Final = ("/usr/lib/chromium/chromium", "chromium", "chromium-browser", "google-chrome")
_TRIAL: Final = (sys.executable, "-P", "-m", "domains.changes.render.trial")
_STOPPED: Final = {
    "time": "The renderer is too slow: the render gate did not end in time.",
    "memory": "The renderer uses too much memory.",
    "disk": "The renderer uses too much memory.",
}

_log = logging.getLogger(__name__)


class Drawn(Shape):
    """What one run of a renderer gave: its measures, and a picture of each moment."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    measures: RenderMeasures
    pictures: dict[Moment, bytes]


class Verdict(Shape):
    """It has `trouble` if the gate cannot work here, or else `complaints`, or else `after`."""

    trouble: str | None = None
    complaints: tuple[str, ...] = ()
    before: Drawn | None = None
    after: Drawn | None = None


def find_browser(named: str | None = None) -> str | None:
    return next(filter(None, map(shutil.which, [named] if named else _BROWSERS)), None)


class RenderGate:
    def __init__(self, runner: Runner, browser: str | None = None) -> None:
        """Unless it is named, the browser is looked for each time, so one can be added later."""
        self._runner, self._browser = runner, browser
        self._trouble: tuple[Verdict, float] | None = None

    async def judge(self, before: Tree, after: Tree) -> Verdict | None:
        """None if there is no sandbox."""
        if (verdict := await self._try(before, after)) and verdict.trouble:
            _log.warning("The render gate cannot run. %s", verdict.trouble)
        return verdict

    async def _try(self, before: Tree, after: Tree) -> Verdict | None:
        if not find_spec("axe_playwright_python"):
            return Verdict(trouble="The extra 'render' is not installed.")
        if not (browser := find_browser(self._browser)):
            return Verdict(trouble="Chromium was not found.")
        if self._trouble and time.monotonic() < self._trouble[1]:
            return self._trouble[0]
        files = {
            f"{side}/{path}": content
            for side, tree in (("before", before), ("after", after))
            for path, content in renderer_files(tree).items()
        }
        tried = await self._runner.run(Job([*_TRIAL, browser], files, limits=LIMITS))
        if tried.fault == "no_sandbox":
            return None
        if tried.fault in _STOPPED:
            return Verdict(complaints=(_STOPPED[tried.fault],))
        try:
            verdict = Verdict.model_validate_json(tried.artifact)
        except ValidationError:
            # The renderer may have caused it, so it is not tried for ever.
            return Verdict(complaints=(f"The render gate stopped: {tried.output[-600:]}",))
        if verdict.trouble:
            self._trouble = verdict, time.monotonic() + _TROUBLE_SECONDS
        return verdict
