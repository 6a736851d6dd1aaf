"""Several of each process, on a PostgreSQL behind PgBouncer, restarted in turn under load."""

import asyncio
import itertools
import json
import re
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import httpx2
import psutil
import pytest
from sqlalchemy import text
from websockets.exceptions import ConnectionClosed, InvalidHandshake
from websockets.sync.client import connect

from api.live.hub import state_after
from substrate.db.database import Database
from substrate.settings.folders import OWNER_SECRET
from tests.chaos.traffic import flowing
from tests.support.console import BROWSER, csrf_in
from tests.support.fleet import Fleet
from tests.support.pgbouncer import carrying_statements, certified_folder, pgbouncer, version
from tests.support.provider import usual_reply
from tests.support.store import empty_database, postgres_server
from tests.support.world import NO_LIMITS, VERDICTS, eventually

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.timeout(3600)]

HALVES = (("broker-1", "api-1", "engine-1"), ("broker-2", "api-2", "engine-2", "gate", "runner"))
OBSERVERS = 20
OPEN_AT_ONCE = 3
SERVICE_RESTART = 1012
PATIENCE_SECONDS = 600


@dataclass
class Scene:
    world: Fleet
    slower: int = 1
    thoughts: list = field(default_factory=list)
    decisions: list = field(default_factory=list)
    # By observer, what it believes.
    pictures: dict = field(default_factory=dict)
    goodbyes: Counter = field(default_factory=Counter)

    def __post_init__(self):
        self._turns = itertools.count()
        self.owner = {"Authorization": f"Bearer {self.world.folders.secret(OWNER_SECRET)}"}

    def next_port(self):
        ports = list(self.world.ports.values())
        return ports[next(self._turns) % len(ports)]

    def request(self, method, path, **options):
        """As a load balancer does, it tries the next api if one is not available."""

        def attempt():
            url = f"http://127.0.0.1:{self.next_port()}{path}"
            answer = self.world.http.request(method, url, **options)
            return answer.status_code != 503 and [answer]

        (answer,) = eventually(attempt, PATIENCE_SECONDS)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json()

    def count(self, *types):
        listed = ", ".join(f"'{each}'" for each in types)
        return self.world.sql(f"SELECT count(*) FROM events WHERE type IN ({listed})")[0][0]


def keep_asking(path, field_name, ids, scene, stop):
    """Each is sent twice under its key, which takes it to two apis."""
    waiting, headers = [], scene.owner if field_name == "question" else {}
    while not stop.wait(2):
        look = partial(scene.request, "GET", headers=headers)
        waiting = [each for each in waiting if "closedAt" not in look(f"{path}/{each}")]
        if len(waiting) < OPEN_AT_ONCE:
            body = {field_name: f"Adopt plan {len(ids)} as a {field_name}"}
            keyed = headers | {"Idempotency-Key": f"{field_name}-{len(ids)}"}
            (accepted,) = {
                scene.request("POST", path, json=body, headers=keyed)["id"] for _ in "12"
            }
            ids.append(accepted)
            waiting.append(accepted)


def observe(number, scene, stop):
    """Asks to resume, wherever it lands, and must never be sent a diff that does not follow."""
    state, stream, seq = {}, "", 0
    while not stop.wait(1):
        address = f"ws://127.0.0.1:{scene.next_port()}/v1/live?stream={stream}&after={seq}"
        try:
            with (
                suppress(OSError, InvalidHandshake),
                connect(address, proxy=None, ping_interval=None) as socket,
            ):
                while not stop.is_set():
                    with suppress(TimeoutError):
                        message = json.loads(socket.recv(1))
                        assert message["type"] == "snapshot" or message["seq"] == seq + 1
                        stream, seq = message.get("stream", stream), message["seq"]
                        scene.pictures[number] = state = state_after(state, message)
        except ConnectionClosed as closed:
            scene.goodbyes[closed.rcvd and closed.rcvd.code] += 1


def unhurried(call):
    time.sleep(2)
    return usual_reply(call)


@contextmanager
def behind_tls(url):
    async def configure(home):
        async with Database(url) as server, server.autocommit() as sql:
            for setting in (f"_cert_file = '{home}/cert.pem'", f"_key_file = '{home}/key.pem'"):
                await sql.execute(text(f"ALTER SYSTEM SET ssl{setting}"))
            await sql.execute(text("ALTER SYSTEM SET ssl = on"))
            await sql.execute(text("SELECT pg_reload_conf()"))

    with certified_folder() as home:
        asyncio.run(configure(home))
        yield {"server_tls_sslmode": "verify-full", "server_tls_ca_file": home / "cert.pem"}


@pytest.fixture
def database_url(tmp_path):
    if version() < (1, 21):
        pytest.skip("this PgBouncer cannot carry prepared statements")
    (tmp_path / "server").mkdir()
    # Fewer sessions than clients, handed out in turn, so that nothing works by luck.
    shared = {"default_pool_size": 8, "server_round_robin": 1, **carrying_statements(500)}
    with postgres_server(tmp_path / "server") as server, behind_tls(server) as tls:
        url = asyncio.run(empty_database(server))
        with pgbouncer(url, pool_mode="transaction", **shared, **tls) as pooler:
            yield pooler.url(direct=pooler.session_pool)


@pytest.fixture
def world(database_url, tmp_path, provider, temporal, bubblewrap):
    settings = {"committee__seats": 3, "committee__rounds": 1, "snapshots__segment_seconds": 5}
    settings |= {"database_url": database_url, "drain_seconds": 120, **NO_LIMITS}
    with Fleet(tmp_path / "world", provider, temporal, sum(HALVES, ()), **settings) as running:
        yield running


def test_a_rolling_restart_under_load_loses_and_doubles_nothing(world, provider):
    for purpose in ("moderation", "assessment", "remark", "vote", "scores", "advice"):
        provider.script(purpose, unhurried)
    scene = Scene(world)
    thinking = partial(keep_asking, "/v1/thoughts", "text", scene.thoughts)
    deciding = partial(keep_asking, "/v1/decisions", "question", scene.decisions)
    with flowing(scene, *(partial(observe, number) for number in range(OBSERVERS))):
        with flowing(scene, thinking, deciding):
            for half in HALVES:
                await_progress(scene)
                broker = world.running[half[0]]
                eventually(partial(is_calling, broker, provider), PATIENCE_SECONDS, every=0.2)
                assert world.stop_some(*half) == {0}
                world.start_some(*half)
            await_progress(scene)
        eventually(lambda: not world.sql(UNENDED), PATIENCE_SECONDS, every=1)
        eventually(lambda: all_see_the_same(scene), PATIENCE_SECONDS, every=1)
        # A call that was cut off ends too, but not as "ok".
        unsettled = "SELECT purpose, key FROM calls WHERE outcome IS NULL"
        eventually(lambda: not world.sql(unsettled), PATIENCE_SECONDS, every=1)

    ends = Counter(each["payload"]["thought"] for each in world.events(type=",".join(VERDICTS)))
    thoughts, decisions, calls = len(scene.thoughts), len(scene.decisions), len(provider.calls)
    print(f"{thoughts} thoughts, {decisions} decisions, {calls} calls, {scene.goodbyes}")
    assert {
        "thoughts": (scene.count("thought.injected"), ends),
        "decisions": (scene.count("decision.asked"), scene.count("decision.closed")),
        "votes": (scene.count("vote.cast"), scene.count("decision.voted")),
        "faults": scene.count("agent.blocked", "ballot.voided", "work.failed"),
        "calls": dict(world.sql("SELECT outcome, count(*) FROM calls GROUP BY outcome")),
        "different requests": len({json.dumps(call.body) for call in provider.calls}),
        "goodbyes": set(scene.goodbyes),
        "without TLS": world.sql(PLAIN_CONNECTIONS),
    } == {
        "thoughts": (thoughts, Counter(scene.thoughts)),
        "decisions": (decisions, decisions),
        "votes": (3 * thoughts, 3 * decisions),
        "faults": 0,
        # None was cut off, so none was charged its worst case or paid for twice.
        "calls": {"ok": calls},
        "different requests": calls,
        "goodbyes": {SERVICE_RESTART},
        "without TLS": [],
    }
    one_api_carries_on_what_another_began(world)
    world.command("verify", "--rebuild", seconds=PATIENCE_SECONDS)
    assert world.sql("SELECT failure FROM copies WHERE seq > 0") == [(None,)]


# An idea that graduates is moderated once more, after its verdict.
UNENDED = """SELECT id FROM thoughts WHERE closed_at IS NULL
    UNION ALL SELECT thought FROM tasks WHERE stage <> 'queued'
    UNION ALL SELECT id FROM decisions WHERE closed_at IS NULL"""
PLAIN_CONNECTIONS = """SELECT usename FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
    WHERE datname = current_database() AND NOT ssl"""


def await_progress(scene):
    def counts():
        return scene.count(*VERDICTS), scene.count("decision.closed")

    before = counts()
    eventually(lambda: all(map(int.__gt__, counts(), before)), PATIENCE_SECONDS, every=3)


def is_calling(broker, provider):
    peers = (each.raddr for each in psutil.Process(broker.pid).net_connections())
    return any(peer and peer.port == provider.port for peer in peers)


def all_see_the_same(scene):
    truth = scene.request("GET", "/v1/snapshot")["state"]
    return [*scene.pictures.values()] == [truth] * OBSERVERS


def one_api_carries_on_what_another_began(world):
    first, second = (f"http://127.0.0.1:{port}" for port in world.ports.values())
    with httpx2.Client(trust_env=False, headers=BROWSER, timeout=60) as browser:
        once = re.search(r'name="once" value="([\w-]+)"', browser.get(first).text)[1]
        form = {"text": "Send this form twice", "once": once}
        assert [browser.post(f"{api}/", data=form).status_code for api in (first, second)] == [
            303
        ] * 2
        assert len(world.sql("SELECT 1 FROM receipts")) == len(
            world.events(type="thought.injected")
        )
        assert "Send this form twice" in browser.get(f"{second}/yours").text

        browser.get(world.command("sign-in")["url"])
        csrf = csrf_in(browser.get(f"{first}/owner"))
        assert browser.post(f"{second}/owner/kill", data={"csrf": csrf}).status_code == 303
        assert len(world.events(type="mind.killed")) == 1
