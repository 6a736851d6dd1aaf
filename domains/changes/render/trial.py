"""The render gate's program, which runs in the sandbox. It leaves a Verdict as the artifact."""

import asyncio
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Final

from playwright.async_api import Browser, Error

from contract.render import Moment, RenderMeasures
from domains.changes.render import legibility, truth
from domains.changes.render.browser import RendererFailed, RendererTab, chromium, opened
from domains.changes.render.frames import Finding
from domains.changes.render.gate import Drawn, Verdict
from domains.changes.render.png import from_screenshot
from domains.changes.render.scenes import Scene, moving_scenes, settling_scenes, still_scenes
from substrate.git.trees import Tree, read_working_tree
from substrate.renderer.files import renderer_files, stock_files
from substrate.runners.runner import ARTIFACT, TREE

_MOST_COST_PERCENT: Final = 200
# A frame this cheap leaves room for 60 a second, however little the stock renderer's takes.
_CHEAP_FRAME_SECONDS: Final = 0.012


@dataclass
class Run:
    """All that one renderer did in the gate's scenes."""

    size_bytes: int
    # The first finding under each rule in each scene.
    findings: dict[tuple[str, str], str] = field(default_factory=dict)
    legible: list[legibility.Legibility] = field(default_factory=list)
    violations: set[str] = field(default_factory=set)
    pictures: dict[Moment, bytes] = field(default_factory=dict)
    frame_seconds: float | None = None

    def note(self, scene: Scene, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.findings.setdefault((finding.rule, str(scene)), finding.message)

    def drawn(self, stock_frame_seconds: float) -> Drawn | None:
        if self.frame_seconds is None or not self.legible:
            return None
        measures = RenderMeasures(
            legible_milli=round(1000 * fmean(each.score for each in self.legible)),
            contrast_milli=round(1000 * min(each.contrast for each in self.legible)),
            covered_milli=round(1000 * max(each.covered for each in self.legible)),
            smallest_text_px=round(min(each.smallest_px for each in self.legible)),
            axe_violations=len(self.violations),
            size_bytes=self.size_bytes,
            frame_cost_percent=round(100 * self.frame_seconds / stock_frame_seconds),
        )
        return Drawn(measures=measures, pictures=self.pictures)


class Trial:
    """Judges renderers in one browser, beside the stock one."""

    def __init__(self, browser: Browser, stock: Tree) -> None:
        self._browser, self._stock = browser, stock
        self._runs: dict[frozenset[tuple[str, bytes]], Run] = {}

    async def verdict(self, before: Tree, after: Tree) -> Verdict:
        run = await self.run(after)
        findings = dict(run.findings)
        if findings:
            # What the stock renderer also gets wrong here is down to this host's browser or fonts.
            stock = await self.run(self._stock)
            if broken := {k: v for k, v in stock.findings.items() if k[0] not in legibility.RULES}:
                return Verdict(trouble=f"The stock renderer fails here. {_told(broken)[0]}")
            findings = {key: said for key, said in findings.items() if key not in stock.findings}
        if findings:
            return Verdict(complaints=_told(findings))
        earlier = await self.run(before)
        usual = await self._stock_frame_seconds()
        if _is_slow(run, usual):
            # Other work on the machine can only have added to either figure.
            usual = min(usual, await self._frame_seconds(self._stock))
            with suppress(RendererFailed):
                run.frame_seconds = min(run.frame_seconds or 0, await self._frame_seconds(after))
        if _is_slow(run, usual):
            said = (
                f"With 200 agents, a frame takes {(run.frame_seconds or 0) / usual:.1f} times the "
                f"stock renderer's processor time. It may take {_MOST_COST_PERCENT / 100:.0f} "
                "times. Draw less in each frame, and avoid blurs, shadows and filters."
            )
            return Verdict(complaints=(said,))
        return Verdict(before=earlier.drawn(usual), after=run.drawn(usual))

    async def run(self, tree: Tree) -> Run:
        if run := self._runs.get(key := frozenset(tree.items())):
            return run
        run = self._runs[key] = Run(sum(map(len, tree.values())))
        scene = still_scenes()[0]
        try:
            async with opened(self._browser, tree) as tab:
                for scene in still_scenes():
                    await judge_scene(tab, scene, run)
                scene = moving_scenes()[-1]
                run.frame_seconds = await tab.play(moving_scenes())
                await _judge_settled(tab, scene, run)
            # Settling stops a renderer for good, so each has a tab of its own.
            for scene in settling_scenes():
                async with opened(self._browser, tree) as tab:
                    await _judge_settled(tab, scene, run)
        except RendererFailed as failure:
            run.note(scene, [failure.finding])
        return run

    async def _stock_frame_seconds(self) -> float:
        known = self._runs.get(frozenset(self._stock.items()))
        return (known and known.frame_seconds) or await self._frame_seconds(self._stock)

    async def _frame_seconds(self, tree: Tree) -> float:
        async with opened(self._browser, tree) as tab:
            return await tab.play(moving_scenes())


async def judge_scene(tab: RendererTab, scene: Scene, run: Run) -> None:
    frame, screenshot = await tab.draw(scene)
    run.note(scene, truth.untruths(frame))
    run.note(scene, legibility.illegible(frame))
    run.legible += filter(None, [legibility.legibility(frame)])
    if scene.pictured:
        run.pictures[scene.pictured] = from_screenshot(screenshot)
    if scene.pictured in ("speaking", "graduated"):
        run.violations.update(violations := await tab.axe_violations())
        run.note(scene, (Finding("axe", f"It breaks axe's rule {each}.") for each in violations))


async def _judge_settled(tab: RendererTab, scene: Scene, run: Run) -> None:
    frame = await tab.settle(scene)
    run.note(scene, truth.untruths(frame))
    run.note(scene, legibility.illegible(frame))


def _is_slow(run: Run, stock_seconds: float) -> bool:
    allowed = max(stock_seconds * _MOST_COST_PERCENT / 100, _CHEAP_FRAME_SECONDS)
    return (run.frame_seconds or 0) > allowed


def _told(findings: dict[tuple[str, str], str]) -> tuple[str, ...]:
    """One example for each rule, since the author is given only so many characters."""
    told: dict[str, str] = {}
    for (rule, scene), said in findings.items():
        told.setdefault(rule, f"In the scene of {scene}: {said}")
    return tuple(told.values())


async def _main(program: str) -> Verdict:
    before, after = (
        renderer_files(read_working_tree(Path(TREE, side))) for side in ("before", "after")
    )
    try:
        async with chromium(program) as browser:
            return await Trial(browser, stock_files()).verdict(before or stock_files(), after)
    except (Error, RendererFailed) as error:
        # Its own last words come after Playwright's long list of flags.
        said = [line for line in str(error).splitlines() if "[err]" in line] or [str(error)]
        return Verdict(trouble=f"Chromium does not work here: {said[-1].strip()[:300]}")


if __name__ == "__main__":
    Path(ARTIFACT).write_text(asyncio.run(_main(sys.argv[1])).model_dump_json(), "utf-8")
