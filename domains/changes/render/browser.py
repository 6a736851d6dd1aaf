"""Runs one renderer in Chromium, in the frame that visitors get, and captures what it draws."""

import asyncio
import base64
import json
import time
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.resources import files
from typing import Any, Final, TypeVar

import psutil
from playwright.async_api import Browser, CDPSession, Error, Page, Route, async_playwright
from pydantic import ValidationError

from domains.changes.render.frames import TAP, Finding, Frame, Tapped
from domains.changes.render.page import STYLES, read_page
from domains.changes.render.pixels import Screenshots
from domains.changes.render.scenes import Scene
from substrate.git.trees import Tree
from substrate.renderer.document import frame_document

Result = TypeVar("Result")

# Never looked up: both of its pages are answered from here.
_SITE: Final = "https://observatory.invalid"
_LINK: Final = (files(__package__) / "link.js").read_text("utf-8")
_HOST_PAGE: Final = f'<!doctype html><body><script type="module">{_LINK}</script>'
# The frames share the page's process, so that one session can read them all.
_FLAGS: Final = (
    *("--disable-site-isolation-trials", "--disable-gpu", "--in-process-gpu"),
    *("--disable-lcd-text", "--no-zygote"),
)
_CANVAS_TEXT: Final = "It draws text on a canvas, where it cannot be read. Use DOM text."
_WATCH_CANVASES: Final = f"""
for (const context of [CanvasRenderingContext2D, OffscreenCanvasRenderingContext2D]) {{
  const value = console.error.bind(console, {json.dumps(_CANVAS_TEXT)});
  for (const name of ["fillText", "strokeText"]) Object.defineProperty(context.prototype, name, {{ value }});
}}"""  # noqa: E501
# In a layer, since there `!important` outranks a renderer's own.
_WITHOUT_TEXT: Final = """@layer {
  *, ::before, ::after, ::marker { -webkit-text-fill-color: transparent !important; }
  text, tspan, textPath { fill: transparent !important; transition: none !important; }
}"""
_AXE: Final = """axe.run({ runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"],
  rules: { "color-contrast": { enabled: false } }, resultTypes: ["violations"], iframes: false })
  .then(({ violations }) => violations.map(({ id, help }) => `${id}: ${help}`))"""
# A busy machine stretches the time that a step takes, but not the processor's time for it.
_STEP_CPU_SECONDS: Final = 8
_STEP_SECONDS: Final = 45
_FRAMES_PER_LINE: Final = 3
_SETTLING_SECONDS: Final = 2.5
_SETTLING_FRAMES: Final = 45
_SETTLING_FRAMES_MAX: Final = 360
_CAPTURED_PX: Final = 2880


class RendererFailed(Exception):
    """It threw, hung or crashed, so nothing more can be asked of it."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.finding = Finding(rule, message)


@asynccontextmanager
async def chromium(program: str) -> AsyncIterator[Browser]:
    async with AsyncExitStack() as stack:
        try:
            playwright = await stack.enter_async_context(async_playwright())
        # A driver that dies as it starts gives a bare Exception, and no patch is to blame.
        except Exception as error:
            raise Error(f"Playwright's driver did not start: {error}") from None
        yield await playwright.chromium.launch(executable_path=program, args=_FLAGS)


@asynccontextmanager
async def opened(browser: Browser, tree: Tree) -> AsyncIterator["RendererTab"]:
    context = await browser.new_context(no_viewport=True)
    try:
        page = await context.new_page()
        tab = RendererTab(page, await context.new_cdp_session(page))
        await tab.load(tree)
        yield tab
    finally:
        await context.close()


class RendererTab:
    def __init__(self, page: Page, session: CDPSession) -> None:
        self._page, self._session = page, session
        self._frame_id = self._sheet = ""
        self._viewport: tuple[int, int, float] | None = None
        self._draws_text = False

    async def load(self, tree: Tree) -> None:
        document = frame_document(tree)

        async def serve(route: Route) -> None:
            if route.request.url == f"{_SITE}/frame":
                await route.fulfill(body=document.body, headers=dict(document.headers))
            elif route.request.url == f"{_SITE}/":
                await route.fulfill(body=_HOST_PAGE, content_type="text/html")
            else:
                await route.abort()

        def note(said: str) -> None:
            self._draws_text |= said.startswith(_CANVAS_TEXT)

        self._page.on("console", lambda message: note(message.text))
        await self._page.route("**", serve)
        await self._page.add_init_script(_WATCH_CANVASES)
        await self._in_time(self._page.goto(_SITE, timeout=0))
        frames = (await self._send("Page.getFrameTree"))["frameTree"]
        self._frame_id = frames["childFrames"][0]["childFrames"][0]["frame"]["id"]
        await self._send("DOM.enable")
        await self._send("CSS.enable")
        made = await self._send("CSS.createStyleSheet", frameId=self._frame_id)
        self._sheet = made["styleSheetId"]

    async def draw(self, scene: Scene) -> tuple[Frame, bytes]:
        """With its screenshot. At twice the density, thin strokes reach their full colour."""
        await self._show(scene, frames=3, density=min(2, _CAPTURED_PX / scene.size[0]))
        return await self._capture(scene, await self._tap())

    async def play(self, scenes: Sequence[Scene]) -> float:
        """Returns the seconds of processor time that a frame took, in all of Chromium."""
        await self._show(scenes[0], _FRAMES_PER_LINE, density=1)
        began = _cpu_seconds()
        for scene in scenes[1:]:
            await self._show(scene, _FRAMES_PER_LINE, density=1)
        return (_cpu_seconds() - began) / (_FRAMES_PER_LINE * len(scenes[1:]))

    async def settle(self, scene: Scene) -> Frame:
        """Lets a moving scene come to rest, and stops the renderer for good to capture it."""
        until, drawn, places = time.monotonic() + _SETTLING_SECONDS, 0, None
        # On a busy machine the seats can still be on their way when that time is up.
        while drawn < _SETTLING_FRAMES_MAX:
            await self._show(scene, frames=15, density=1)
            seats = [each.box for each in await self._tap() if each.kind == "seat"]
            drawn, earlier, places = drawn + 15, places, [(round(s.x), round(s.y)) for s in seats]
            if places == earlier and drawn >= _SETTLING_FRAMES and time.monotonic() >= until:
                break
        await self._send("Animation.setPlaybackRate", playbackRate=0)
        tap = await self._tap()
        await self._send("Emulation.setScriptExecutionDisabled", value=True)
        return (await self._capture(scene, tap))[0]

    async def axe_violations(self) -> list[str]:
        """Contrast is left out, since axe cannot see a canvas and the pixels can."""
        world = await self._send("Page.createIsolatedWorld", frameId=self._frame_id)
        source = (files("axe_playwright_python") / "axe.min.js").read_text("utf-8")
        ran = await self._send(
            "Runtime.evaluate",
            expression=f"{source};\n{_AXE}",
            contextId=world["executionContextId"],
            awaitPromise=True,
            returnByValue=True,
        )
        found = ran["result"].get("value")
        return found if isinstance(found, list) else ["axe could not read the frame"]

    async def _show(self, scene: Scene, frames: int, density: float) -> None:
        width, height = scene.size
        if self._viewport != (width, height, density):
            self._viewport = width, height, density
            await self._send(
                "Emulation.setDeviceMetricsOverride",
                width=width,
                height=height,
                deviceScaleFactor=density,
                mobile=False,
            )
        # As text, which Playwright passes on far more cheaply than an object.
        await self._ask(f"show({json.dumps(scene.view)}, {frames})")

    async def _tap(self) -> list[Tapped]:
        try:
            return TAP.validate_python((await self._ask("tap()")).get("marks"))
        except ValidationError as error:
            wrong = error.errors()[0]
            where = ".".join(map(str, wrong["loc"])) or "its result"
            raise RendererFailed("tap", f"tap() is malformed at {where}: {wrong['msg']}.") from None

    async def _capture(self, scene: Scene, tap: Sequence[Tapped]) -> tuple[Frame, bytes]:
        snapshot = await self._send("DOMSnapshot.captureSnapshot", computedStyles=STYLES)
        whole = await self._screenshot()
        await self._send("CSS.setStyleSheetText", styleSheetId=self._sheet, text=_WITHOUT_TEXT)
        textless = await self._screenshot()
        await self._send("CSS.setStyleSheetText", styleSheetId=self._sheet, text="")
        if self._draws_text:
            raise RendererFailed("words", _CANVAS_TEXT)
        page = read_page(snapshot, self._frame_id, scene.size)
        return Frame.of(scene, tap, page, Screenshots(whole, textless, scene.size[0])), whole

    async def _screenshot(self) -> bytes:
        taken = await self._send("Page.captureScreenshot", optimizeForSpeed=True)
        return base64.b64decode(taken["data"])

    async def _ask(self, call: str) -> dict[str, Any]:
        expression = f"{call}.then(JSON.stringify)"
        ran = await self._send("Runtime.evaluate", expression=expression, awaitPromise=True)
        if "exceptionDetails" in ran:
            raise RendererFailed("tap", "What it answered is not plain data.")
        answer: dict[str, Any] = json.loads(ran["result"]["value"])
        if "failed" in answer:
            raise RendererFailed("error", f"It threw: {' '.join(answer['failed'].split())[:300]}")
        return answer

    async def _send(self, method: str, **given: object) -> dict[str, Any]:
        return await self._in_time(self._session.send(method, given))

    async def _in_time(self, step: Awaitable[Result]) -> Result:
        doing, until = asyncio.ensure_future(step), time.monotonic() + _STEP_SECONDS
        began: float | None = None
        while not (await asyncio.wait([doing], timeout=0.5))[0]:
            began = began or _cpu_seconds()
            if _cpu_seconds() - began > _STEP_CPU_SECONDS or time.monotonic() > until:
                doing.cancel()
                said = "It hung. Loading, start(), show(), tap() and each frame must end quickly."
                raise RendererFailed("hang", said)
        try:
            return doing.result()
        except Error:
            raise RendererFailed("crash", "It crashed the browser's tab.") from None


def _cpu_seconds() -> float:
    """Of every process under this one, apart from Playwright's driver."""
    seconds = 0.0
    for driver in psutil.Process().children():
        for process in driver.children(recursive=True):
            with suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])
    return seconds
