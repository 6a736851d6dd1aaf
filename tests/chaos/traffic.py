"""The people who carry on using a world while it is being broken."""

import asyncio
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx2
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.chaos.requests import obey, request
from tests.support.console import BROWSER
from tests.support.market import Payer, hidden_in, sign_in_at
from tests.support.stripe import CREDITS, TIP
from tests.support.world import eventually

_CHANGE_EVERY = 8
_REFUND_EVERY = 5
# Past these the backlog would only grow, and every merge sends each waiting patch back.
_THOUGHTS_WAITING = 9
_CHANGES_OPEN = 3


class _Stop(threading.Event):
    """Each flow pauses by waiting for it."""

    def __init__(self, slower):
        super().__init__()
        self._slower = slower

    def wait(self, timeout):
        return super().wait(timeout * self._slower)


@contextmanager
def flowing(scene, *flows):
    stop = _Stop(scene.slower)
    with ThreadPoolExecutor(len(flows)) as threads:
        running = [threads.submit(flow, scene, stop) for flow in flows]
        try:
            yield
        finally:
            stop.set()
    for each in running:
        each.result()


def visitor(scene, stop):
    """Sends a thought again, under its key, until the world says that it has it."""
    for number in itertools.count():
        changing = number % _CHANGE_EVERY == 0 and len(scene.open_changes) < _CHANGES_OPEN
        thought = {"text": f"Thought number {number}", "kind": "change" if changing else "proposal"}
        while thought["text"] not in scene.accepted:
            if stop.wait(1.5):
                return
            if _is_behind(scene):
                continue
            key = {"Idempotency-Key": f"chaos-{number}"}
            sent = request(scene, "POST", "/v1/thoughts", json=thought, headers=key)
            if sent and sent.status_code == 202:
                scene.accepted[thought["text"]] = sent.json()["id"]
                scene.open_changes += [sent.json()["id"]] * changing


def chatter(scene, stop):
    """Says each thought once, whether or not the world is there to hear it."""
    for number, platform in enumerate(itertools.cycle(scene.platforms)):
        if stop.wait(3):
            return
        if not _is_behind(scene):
            words, where = f"Chat number {number}", {"room": platform.shared}
            said = platform.say(f"!think {words}", author=platform.member, **where)
            scene.chatted[words] = platform, said


def _is_behind(scene):
    status = request(scene, "GET", "/v1/status")
    counts = status.json().get("thoughts") if status else None
    return counts and counts["received"] + counts["pooled"] >= _THOUGHTS_WAITING


def reader(scene, stop):
    while not stop.wait(0.3):
        sitting = request(scene, "GET", "/v1/thoughts?status=deliberating")
        thoughts = sitting.json().get("thoughts", []) if sitting else []
        scene.saw(json.dumps(thoughts))
        if any("votes" in c and "closedAt" not in c for t in thoughts for c in t["committees"]):
            scene.complaints.append("an open ballot showed its stances")
        own = [path + t["id"] for t in thoughts[:1] for path in ("/t/", "/v1/events?thought=")]
        for path in ("/v1/snapshot", *own):
            if answer := request(scene, "GET", path):
                scene.saw(answer.text)


def observer(port, scene, stop):
    address = f"ws://127.0.0.1:{port}/v1/live"
    while not stop.wait(0.3):
        with suppress(OSError, WebSocketException), connect(address, proxy=None) as socket:
            last = None
            while not stop.is_set():
                with suppress(TimeoutError):
                    scene.saw(text := socket.recv(1))
                    message = json.loads(text)
                    if message["type"] == "diff":
                        scene.diffs[port] += 1
                        if message["seq"] != last + 1:
                            scene.complaints.append("an observer missed a diff, or got one twice")
                    last = message.get("seq", last)


def owner(scene, stop):
    while not stop.wait(2):
        for thought in list(scene.open_changes):
            found = request(scene, "GET", f"/v1/thoughts/{thought}")
            view = found.json() if found else {}
            status = view.get("task", view).get("status")
            if status in ("graded", "dropped", "abandoned", "expired"):
                scene.open_changes.remove(thought)
            elif status == "awaiting_approval":
                obey(scene, "approve", thought)
                break


async def first_visit(scene):
    """The payer's cookies, and the reference that its checkouts carry."""
    eventually(lambda: scene.world.get("/v1/money")["shop"]["links"])
    async with _browser(scene) as client:
        return await _sign_in(scene, client), await Payer(client).reference()


async def _sign_in_again(scene):
    async with _browser(scene) as client:
        return await _sign_in(scene, client)


def _browser(scene):
    return httpx2.AsyncClient(base_url=scene.world.http.base_url, trust_env=False)


async def _sign_in(scene, client):
    await sign_in_at(client, scene.idp, "auth0|payer")
    return {"Cookie": "; ".join(f"{name}={value}" for name, value in client.cookies.items())}


def payer(cookies, reference, scene, stop):
    """Tips, buys credits, is sometimes refunded, and spends on the newest thought."""
    for number in itertools.count(1):
        if stop.wait(3):
            return
        tip = scene.stripe.pay(TIP, number)
        scene.paid.append(scene.stripe.pay(CREDITS, 500, reference))
        if number % _REFUND_EVERY:
            scene.paid.append(tip)
        else:
            scene.stripe.refund(tip)
        # A crash of the database ends every session.
        account = request(scene, "GET", "/v1/account", headers=cookies)
        if account and account.status_code == 401:
            with suppress(httpx2.HTTPError, KeyError):
                cookies = asyncio.run(_sign_in_again(scene))
        path = f"/t/{next(reversed(scene.accepted.values()), '')}/spend"
        # The page has no form once the thought is past helping.
        with suppress(StopIteration):
            if page := request(scene, "GET", path, headers=cookies):
                form = hidden_in(page, path, "front" if number % 2 else "remark")
                form["text"] = f"Remark number {number}"
                request(scene, "POST", path, data=form, headers=BROWSER | cookies)
