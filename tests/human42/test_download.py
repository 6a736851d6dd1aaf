import hashlib
import random
import tempfile
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest

from contract.errors import Unavailable
from human42.stack.download import RemoteFile, download
from human42.stack.programs import POSTGRES, TEMPORAL, fetch_program
from substrate.settings.folders import is_filled
from tests.support.store import quiet
from tests.support.threaded_servers import QuietHandler, Served
from tests.support.world import World

CONTENT = random.Random(1).randbytes(300_000)
FILE = RemoteFile("weights/model.bin", len(CONTENT), hashlib.sha256(CONTENT).hexdigest())


class Hub(ThreadingHTTPServer):
    """Sends at most `budget` bytes in all, and then fails."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.content, self.budget, self.honours_ranges, self.starts = CONTENT, 10**9, True, []
        self.url = f"http://127.0.0.1:{self.server_port}"


class Handler(QuietHandler):
    def do_GET(self):
        hub = self.server
        if not hub.budget:
            return self.send_error(503)
        asked = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        start = asked if hub.honours_ranges else 0
        hub.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(hub.content) - start))
        self.end_headers()
        hub.budget -= self.wfile.write(hub.content[start : start + hub.budget])


@pytest.fixture
def hub():
    with Served(server := Hub()):
        yield server


@pytest.mark.parametrize(("honours_ranges", "starts"), [(True, [0, 100_000]), (False, [0, 0])])
async def test_a_failed_download_says_why_and_then_resumes(hub, tmp_path, honours_ranges, starts):
    hub.budget, hub.honours_ranges, seen = 100_000, honours_ranges, []
    with pytest.raises(Unavailable, match=r"model\.bin .* answered 503.* resumes where it stopped"):
        await download(hub.url, FILE, tmp_path, seen.append)
    assert not (tmp_path / "model.bin").exists()
    hub.budget = 10**9
    await download(hub.url, FILE, tmp_path, seen.append)
    assert (tmp_path / "model.bin").read_bytes() == CONTENT
    assert (hub.starts, seen[-1]) == (starts, len(CONTENT))


@pytest.mark.parametrize("content", [CONTENT[::-1], CONTENT * 2], ids=["altered", "too long"])
async def test_a_damaged_download_is_discarded(hub, tmp_path, content):
    hub.content = content
    with pytest.raises(Unavailable, match="arrived damaged"):
        await download(hub.url, FILE, tmp_path, lambda _: None)
    assert list(tmp_path.iterdir()) == []


async def test_up_names_a_failed_download_and_keeps_the_world(hub, tmp_path):
    hub.budget = 0
    world = World(tmp_path / "world", embedded__hub_url=hub.url)
    # The programs are shared as usual; only the models are missing from this cache.
    for program in (POSTGRES, TEMPORAL):
        await fetch_program(program, world.folders.cache, quiet())
    with tempfile.TemporaryDirectory() as cache:
        Path(cache).chmod(0o755)
        Path(cache, "programs").symlink_to(world.folders.cache / "programs")
        world.configure(cache=cache)
        done = world.run("up", "--port", "0")
    assert done.returncode == 1
    assert "failed: the server answered 503.\nCheck the network" in done.stderr
    assert "Traceback" not in done.stderr
    assert (world.home / "postgres" / "PG_VERSION").exists()
    assert not (world.home / "postgres" / "postmaster.pid").exists()


async def test_a_program_that_cannot_be_fetched_is_explained_and_not_taken_for_installed(tmp_path):
    (tmp_path / "conda").write_text("A file, where the packages' folder should be.")
    with pytest.raises(
        Unavailable, match=r"(?s)PostgreSQL could not be fetched.*run the command again"
    ):
        await fetch_program(POSTGRES, tmp_path, quiet())
    assert not is_filled(POSTGRES.folder(tmp_path))
