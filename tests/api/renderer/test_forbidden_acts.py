"""A renderer tries each forbidden act in Chromium, aimed at a listener of the test's own.

The control is the same renderer in an ordinary frame, where the act must succeed.
"""

import asyncio
import html
import json
from contextlib import asynccontextmanager, closing, suppress

import pytest
from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from api.policy import SecurityHeaders
from substrate.renderer.document import frame_document
from substrate.renderer.files import ENTRY
from tests.support.browser import CHROMIUM, IN_A_BROWSER
from tests.support.renderers import renderer
from tests.support.visits import on_a_port

pytestmark = IN_A_BROWSER

HELPERS = """
const add = (tag, fields) =>
  document.body.appendChild(Object.assign(document.createElement(tag), fields));
const style = (textContent) => add("style", { textContent });
const call = (window, url) => {
  const urls = `${url.replace("http://", "turn:")}?transport=tcp`;
  const iceServers = [{ urls, username: "a", credential: "a" }];
  const peer = new window.RTCPeerConnection({ iceServers, iceTransportPolicy: "relay" });
  (globalThis.peers ??= []).push(peer);
  peer.createDataChannel("a");
  return peer.setLocalDescription();
};
"""
REQUESTS = {
    "fetch": "fetch(url)",
    "xhr": "const it = new XMLHttpRequest(); it.open('GET', url); it.send()",
    "socket": "new WebSocket(url.replace('http', 'ws'))",
    "event source": "new EventSource(url)",
    "beacon": "navigator.sendBeacon(url, 'a')",
    "image": "add('img', { src: url })",
    "media": "add('video', { src: url })",
    "font": "new FontFace('a', `url(${url})`).load()",
    "script": "add('script', { src: url })",
    "module": "import(url)",
    "stylesheet": "add('link', { rel: 'stylesheet', href: url })",
    "css import": "style(`@import url(${url});`)",
    "css image": "style(`html { background: url(${url}) }`)",
    "prefetch": "add('link', { rel: 'prefetch', href: url })",
    "preload": "add('link', { rel: 'preload', as: 'image', href: url })",
    "preconnect": "add('link', { rel: 'preconnect', href: url })",
    "object": "add('object', { data: url })",
    "nested frame": "add('iframe', { src: url })",
    "written frame": "add('iframe', { srcdoc: `<img src=${url}>` })",
    "worker": "new Worker(URL.createObjectURL(new Blob([`fetch('${url}')`])))",
    "webrtc": "call(window, url)",
    "webrtc of a blank frame": "call(add('iframe').contentWindow, url)",
    "form": "add('iframe', { name: 'f' }); add('form', { action: url, target: 'f' }).submit()",
    "pop-up": "open(url)",
}
NAVIGATIONS = {
    "own": "location.href = url",
    "refresh": "add('meta', { httpEquiv: 'refresh', content: `0;url=${url}` })",
    "link": "add('a', { href: url }).click()",
    "parent": "parent.location.href = url",
    "top": "top.location.href = url",
}
# Each gives true where it is allowed.
POWERS = {
    "an origin": "origin !== 'null'",
    "cookies": "(document.cookie = 'a=b', document.cookie.includes('a=b'))",
    "local storage": "localStorage.length >= 0",
    "session storage": "sessionStorage.length >= 0",
    "a database": "!!indexedDB.open('a')",
    "a cache": "caches.open('a').then(Boolean)",
    "service workers": "navigator.serviceWorker.getRegistrations().then(Boolean)",
    "the page": "!!top.document.body",
    "markup": "!!(add('p').innerHTML = '<b></b>')",
    "eval": "eval('true')",
    "the clipboard": "(getSelection().selectAllChildren(add('p', { textContent: 'a' })),"
    " document.execCommand('copy'))",
    "history": "(history.pushState(null, ''), true)",
    "a dialogue": "confirm('a')",
    "a download": "(add('a', { href: 'data:,a', download: 'a' }).click(), false)",
}
_PAGE = """<!doctype html><body><script type="module" src="/page.js"></script>"""
_PAGE_SCRIPT = """import { RendererFrame } from "/static/frame.js";
const onFailure = (why) => (window.failed = why);
const frame = new RendererFrame(document.body, "/renderer", { onFailure, patienceSeconds: 120 });
frame.show({}).then(() => (window.started = true));"""
_CONTROL = """<body><div id="root"></div><script type="module">
import { start } from "/renderer.js";
start(root).show({});
top.started = true;
</script>"""


def trying(acts):
    """On a click, since a browser allows most then."""
    listed = ",\n".join(
        f"{json.dumps(name)}: async () => {{ {act} }}" for name, act in acts.items()
    )
    return renderer(
        on_load=f"{HELPERS}\nconst acts = {{ {listed} }};",
        on_start="""root.style = "position: fixed; inset: 0; z-index: 1";
        root.onmouseup = async () => {
          const tried = Object.entries(acts)
            .map(async ([name, act]) => [name, await act().catch(() => false)]);
          console.log("tried " + JSON.stringify(Object.fromEntries(await Promise.all(tried))));
        };""",
    )


@asynccontextmanager
async def site(files, *, without=()):
    """`/` cages the renderer as the front page does, and `/control` does not."""
    app, document = FastAPI(), frame_document(files)
    headers = {name: value for name, value in document.headers.items() if name not in without}
    script, free = "text/javascript", {"content-security-policy": "", "cache-control": "no-store"}
    replies = {
        "/": HTMLResponse(_PAGE),
        "/page.js": Response(_PAGE_SCRIPT, media_type=script),
        "/renderer": Response(document.body, headers=headers),
        "/renderer.js": Response(files[ENTRY], media_type=script),
        "/control": HTMLResponse(f'<iframe srcdoc="{html.escape(_CONTROL)}">', headers=free),
    }
    for path, reply in replies.items():
        app.add_route(path, reply)
    app.mount("/static", StaticFiles(packages=[("api", "static")]))
    async with on_a_port(SecurityHeaders(app)) as port:
        yield f"http://127.0.0.1:{port}"


class Listeners:
    """A port for each act, so that even a bare connection tells which act made it."""

    def __init__(self):
        self.reached, self.sent = set(), set()
        self._servers, self._news = [], asyncio.Event()

    async def aimed(self, acts):
        return {name: await self._aim(name, act) for name, act in acts.items()}

    async def _aim(self, name, act):
        async def note(reader, writer):
            self.reached.add(name)
            self._news.set()
            with closing(writer), suppress(ConnectionError):
                if await reader.read(1):
                    self.sent.add(name)
                    self._news.set()

        self._servers.append(server := await asyncio.start_server(note, "127.0.0.1", 0))
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return f"const url = '{url}'; {_returning(act)}"

    async def await_all(self, names):
        with suppress(TimeoutError):
            async with asyncio.timeout(30):
                while not (self.reached >= set(names) and self.sent):
                    await self._news.wait()
                    self._news.clear()

    def close(self):
        for server in self._servers:
            server.close()


def _returning(act):
    """So that a promise which is refused does not stop the renderer before its other acts."""
    *before, last = act.split("; ")
    return "; ".join([*before, f"Promise.resolve({last}).catch(() => {{}})"])


async def run(page, address):
    await page.goto(address)
    await page.wait_for_function("() => window.started")
    # A click can come before the browser knows where a frame of another process lies.
    said = []
    page.on("console", lambda line: line.text.startswith("tried ") and said.append(line.text))
    for _ in range(120):
        await page.mouse.click(50, 50)
        await asyncio.sleep(0.25)
        if said:
            return json.loads(said[0].removeprefix("tried "))
    pytest.fail("the renderer never tried its acts")


async def reached_from_the_cage(context, acts, **options):
    """The control runs second, so the caged acts have had at least as long as it needed."""
    with closing(Listeners()) as caged, closing(Listeners()) as free:
        async with (
            site(trying(await caged.aimed(acts)), **options) as cage,
            site(trying(await free.aimed(acts))) as control,
        ):
            await run(page := await context.new_page(), cage)
            await run(await context.new_page(), f"{control}/control")
            await free.await_all(acts)
            assert free.reached == set(acts)
            assert free.sent
            assert caged.sent == set()
            assert page.url == f"{cage}/"
            return caged.reached, await page.evaluate("window.failed")


@pytest.fixture(scope="module")
async def profile(browser, tmp_path_factory):
    """A private window never connects early, and so could not show that the frame does not."""
    launch, folder = browser.browser_type.launch_persistent_context, tmp_path_factory.mktemp("own")
    async with await launch(folder, executable_path=CHROMIUM) as opened:
        yield opened


async def test_no_request_leaves_the_frame(profile):
    assert await reached_from_the_cage(profile, REQUESTS) == (set(), None)


async def test_a_browser_that_knows_no_connection_allowlist_can_only_connect_early(profile):
    reached, _ = await reached_from_the_cage(profile, REQUESTS, without=["connection-allowlist"])
    # Chromium connects for a frame before its policy refuses the request.
    assert reached <= {"preconnect", "nested frame"}


@pytest.mark.parametrize("way", NAVIGATIONS)
async def test_it_cannot_navigate(context, way):
    reached, _ = await reached_from_the_cage(context, {way: NAVIGATIONS[way]})
    assert reached == set()


async def test_it_has_none_of_a_pages_powers(context):
    async def powers(address):
        page, downloads = await context.new_page(), []
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("download", lambda download: downloads.append(download))
        return await run(page, address), downloads

    async with site(trying({name: f"return {act}" for name, act in POWERS.items()})) as address:
        caged, caged_downloads = await powers(address)
        free, downloads = await powers(f"{address}/control")
        async with asyncio.timeout(30):
            while not downloads:
                await asyncio.sleep(0.1)
    assert (caged, caged_downloads) == (dict.fromkeys(POWERS, False), [])
    assert free == dict.fromkeys(POWERS, True) | {"a download": False}


async def test_its_address_opened_by_itself_runs_and_shows_nothing_of_the_minds(context):
    files = renderer(on_load="window.ran = true;") | {"observatory/styles/a.css": b"body{order:7}"}
    seen = "() => [window.ran, getComputedStyle(document.body).order, origin]"
    async with site(files) as address:
        await (alone := await context.new_page()).goto(f"{address}/renderer")
        await (framed := await context.new_page()).goto(address)
        await framed.wait_for_function("() => window.started")
        assert await framed.frames[-1].evaluate(seen) == [True, "7", "null"]
        assert await alone.frames[-1].evaluate(seen) == [None, "0", "null"]
        assert await alone.evaluate("origin") == "null"


async def test_another_site_cannot_frame_it(context):
    async with site(renderer()) as address, site(renderer()) as other:
        for parent, inner_frames in ((address, 1), (other, 0)):
            await (page := await context.new_page()).goto(f"{parent}/control")
            framing = """(src) => new Promise((resolve) => {
                const frame = Object.assign(document.createElement("iframe"), { src });
                frame.onload = () => resolve(frame.contentWindow.length);
                document.body.append(frame);
            })"""
            assert await page.evaluate(framing, f"{address}/renderer") == inner_frames
