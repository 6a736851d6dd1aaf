"""A running world's public side, served by two api processes."""

import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from websockets.sync.client import connect

from human42.stack.programs import POSTGRES, TEMPORAL, fetch_program
from tests.support.load import small_roster
from tests.support.provider import Gate, vote
from tests.support.store import quiet
from tests.support.visits import patched
from tests.support.world import NO_LIMITS, World, eventually, scripted_config

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def world(shared_provider, tmp_path_factory):
    small_roster(home := tmp_path_factory.mktemp("world"))
    config = scripted_config(shared_provider)
    with World(home, config, observatory__processes=2, **NO_LIMITS) as running:
        yield running


def observer(world):
    return connect(f"ws://127.0.0.1:{world.port}/v1/live", proxy=None)


def frames_until(socket, words, count=1):
    frames = [socket.recv(120)]
    while "".join(frames).count(words) < count:
        frames.append(socket.recv(120))
    return frames


def test_no_frame_holds_a_stance_before_its_reveal(world, shared_provider):
    gate = Gate(8, lambda call: vote(-7, "Because of the marzipan"))
    shared_provider.script("vote", gate, "Rename the harbour")
    with observer(world) as socket:
        thought = world.send("Rename the harbour")
        sealed = frames_until(socket, "sealed a vote", 8)
        with observer(world) as late:
            assert not any(
                word in frame
                for frame in (*sealed, late.recv())
                for word in ("marzipan", '"stance"')
            )
        gate.open()
        frames = sealed + frames_until(socket, '"status":"abandoned"')
    state = {}
    for frame in map(json.loads, frames):
        state = patched(state, frame.get("state") or frame["patch"])
    (committee,) = state["committees"].values()
    revealed = [line for line in committee["lines"].values() if line["act"] == "vote"]
    assert [(line["agent"], line["at"], line["stance"]) for line in revealed] == [
        (each["agent"], each["votedAt"], -7) for each in world.thought(thought)["votes"]
    ]


def test_with_nobody_watching_ticks_go_on_and_each_process_has_the_result(world):
    world.ended(thought := world.send("Think unobserved"))
    streams = set()

    def from_both():
        with observer(world) as socket:
            snapshot = json.loads(socket.recv())
        if snapshot["state"]["thoughts"].get(thought, {}).get("status") == "graduated":
            streams.add(snapshot["stream"])
        return len(streams) == 2

    eventually(from_both)


def test_the_owner_overturns_bans_and_unbans(world, shared_provider):
    shared_provider.script("moderation", {"class": "crime"}, "Steal a glance")
    world.ended(thought := world.send("Steal a glance"))
    assert world.command("ban", thought)["bans"][0]["thought"] == thought
    assert world.http.post("/v1/thoughts", json={"text": "Let me in"}).status_code == 403
    assert world.command("unban", thought)["bans"] == []
    assert world.command("overturn", thought)["text"] == "Steal a glance"
    assert world.ended(thought)["status"] == "graduated"


def test_schemathesis_finds_no_fault(world, tmp_path):
    done = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"http://127.0.0.1:{world.port}/openapi.json", "--max-examples=25"),
            "--checks=not_a_server_error,response_schema_conformance,content_type_conformance",
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    assert "internal_error" not in world.logs()
    assert "Exception in ASGI" not in world.logs()


async def test_on_a_first_run_the_page_shows_the_download_and_keeps_early_thoughts(tmp_path):
    finish = threading.Event()

    class StalledHub(BaseHTTPRequestHandler):
        def do_GET(self):
            finish.wait()

    hub = ThreadingHTTPServer(("127.0.0.1", 0), StalledHub)
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    world = World(tmp_path / "world", embedded__hub_url=f"http://127.0.0.1:{hub.server_port}")
    for program in (POSTGRES, TEMPORAL):
        await fetch_program(program, world.folders.cache, quiet())
    cache = world.folders.cache / f"without-models-{world.port}"
    cache.mkdir()
    (cache / "programs").symlink_to(world.folders.cache / "programs")
    world.configure(cache=cache)
    try:
        world.launch()
        eventually(lambda: "Downloading Xenova" in world.http.get("/").text)
        assert f"the observatory is at http://127.0.0.1:{world.port}" in world.printed
        waiting = world.thought(world.send("Sent early"))
        assert (waiting["status"], waiting["wait"]["hindrance"]) == ("received", "starting")
    finally:
        world.stop()
        finish.set()
        hub.shutdown()
        shutil.rmtree(cache)
