"""The front page in headless Chromium: its first view's size, and the stock renderer's frames."""

import asyncio
from contextlib import closing, suppress
from pathlib import Path
from typing import Final

from playwright.async_api import Browser, async_playwright, expect
from playwright.sync_api import Page

from benchmarks.lively import lively_world, talkative_provider
from benchmarks.processes import HOST
from benchmarks.report import figure, ratio
from benchmarks.triage import AGENTS, write_roster
from tests.support.browser import CHROMIUM, chromium
from tests.support.provider import Gate
from tests.support.stock_renderer import Shown, made_up_agents, made_up_sitting, view_of
from tests.support.world import eventually

ROUNDS: Final = 3
CROWDS: Final = (200, 1000)
LINE_MS: Final = 300
# The frame that the front page gives its renderer on each screen, and the screen's density.
FRAMES: Final = {
    "1440 by 900": (942, 722, 1),
    "360 by 800 at 3x": (358, 560, 3),
    "7680 by 2160": (6280, 1754, 1),
}
_STANCES: Final = (7, -3, 4, 10, -8, 2, 0, 5, 6)
_VOTES_CAST: Final = 4
_BASELINE_MS: Final = 2000
# Only frames in which the canvas was drawn are counted, so a picture that stops scores nothing.
_COUNT_FRAMES: Final = """() => {
    const pen = document.querySelector("canvas").getContext("2d");
    let [count, drew] = [0, false];
    pen.fillRect = (...box) => {
        drew = true;
        CanvasRenderingContext2D.prototype.fillRect.apply(pen, box);
    };
    const began = performance.now();
    requestAnimationFrame(function note() {
        [count, drew] = [count + drew, false];
        requestAnimationFrame(note);
    });
    window.framesASecond = () => (1000 * count) / (performance.now() - began);
}"""
_PLAY: Final = """async ([view, ms]) => {
    const [sitting] = view.sittings;
    for (let shown = 1; shown <= sitting.lines.length; shown++) {
        const lines = sitting.lines.slice(0, shown);
        renderer.show({ ...view, sittings: [{ ...sitting, lines }] });
        await new Promise((resolve) => setTimeout(resolve, ms));
    }
}"""
_ONE_SQUARE: Final = """<body style="margin: 0"><canvas></canvas><script>
    const canvas = document.querySelector("canvas"), pen = canvas.getContext("2d");
    canvas.style = "width: 100vw; height: 100vh";
    [canvas.width, canvas.height] = [innerWidth, innerHeight].map((px) => px * devicePixelRatio);
    requestAnimationFrame(function draw(time) {
        pen.clearRect(0, 0, canvas.width, canvas.height);
        pen.fillRect((time / 10) % 300, 20, 20, 20);
        requestAnimationFrame(draw);
    });
</script>"""


async def canvas(home: Path) -> None:
    if not CHROMIUM:
        raise SystemExit("This needs Chromium on the PATH: apt-get install chromium")
    write_roster(home)
    provider = talkative_provider()
    provider.script("vote", gate := Gate(_VOTES_CAST))
    async with lively_world(home, provider, 1) as world, async_playwright() as playwright:
        try:
            eventually(lambda: len(world.events(type="vote.cast")) == _VOTES_CAST, every=1)
            if len(world.get("/v1/snapshot")["state"]["agents"]) != AGENTS:
                raise SystemExit(f"The world does not show {AGENTS} agents.")
            browser = await playwright.chromium.launch(executable_path=CHROMIUM)
            sent_bytes = await _first_view_bytes(browser, world.port)
            figure(
                "first view, with headers and the live snapshot", [sent_bytes / 1000], " KB", 150
            )
        finally:
            gate.open()
    await asyncio.to_thread(_frame_rates)


async def _first_view_bytes(browser: Browser, port: int) -> int:
    """Counted by a relay, because the browser does not tell a WebSocket's compressed size."""
    sizes: list[int] = []

    async def copy(
        reader: asyncio.StreamReader, writer: asyncio.StreamWriter, into: list[int]
    ) -> None:
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65_536):
                into.append(len(data))
                writer.write(data)

    async def relay(asked: asyncio.StreamReader, answer: asyncio.StreamWriter) -> None:
        answered, ask = await asyncio.open_connection(HOST, port)
        await asyncio.gather(copy(asked, ask, []), copy(answered, answer, sizes))

    async with (
        await asyncio.start_server(relay, HOST, 0) as server,
        await browser.new_page() as page,
    ):
        failed: list[str] = []
        page.on("requestfailed", lambda request: failed.append(request.url))
        page.on("response", lambda response: response.ok or failed.append(response.url))
        await page.goto(f"http://{HOST}:{server.sockets[0].getsockname()[1]}/")
        await expect(page.locator("#connection")).to_have_text("Live", timeout=60_000)
        await page.wait_for_load_state("networkidle")
        if failed:
            raise SystemExit(f"The page could not load {failed}")
    return sum(sizes)


def _frame_rates() -> None:
    """One page at a time, since a headless browser goes on drawing those behind."""
    with chromium() as browser:
        for name, (width, height, density) in FRAMES.items():
            screen = {
                "viewport": {"width": width, "height": height},
                "device_scale_factor": density,
            }
            ours: dict[int, list[float]] = {crowd: [] for crowd in CROWDS}
            bare = []
            for _ in range(ROUNDS):
                for crowd in CROWDS:
                    with browser.new_page(**screen) as page:
                        ours[crowd].append(_through_a_debate(page, crowd))
                with browser.new_page(**screen) as page:
                    page.set_content(_ONE_SQUARE)
                    page.evaluate(_COUNT_FRAMES)
                    page.wait_for_timeout(_BASELINE_MS)
                    bare.append(page.evaluate("framesASecond()"))
            print(f"  {name}")
            figure("  a canvas with one moving square", bare, " frames a second")
            for crowd, rates in ours.items():
                figure(
                    f"  {crowd:,} agents and a committee", rates, " frames a second", at_least=30
                )
                ratio("  ratio", rates, bare)


def _through_a_debate(page: Page, crowd: int) -> float:
    """From the gathering to the verdict, at the pace of a reveal, which is the busiest time."""
    agents, shown = made_up_agents(crowd), Shown(page)
    text = "Put a free water fountain in every park, so that people can walk further."
    sitting = made_up_sitting(agents, _STANCES, text=text, said=text, outcome="graduated")
    shown.show(view_of(agents, still=False))
    shown.frame.evaluate(_COUNT_FRAMES)
    page.evaluate(_PLAY, [view_of(agents, sitting, still=False), LINE_MS])
    return float(shown.frame.evaluate("framesASecond()"))
