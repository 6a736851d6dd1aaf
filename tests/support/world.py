"""A real world, run by `human42 up` and driven as its users would drive it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import asyncpg
import httpx2
import psutil

from contract.steps import upkeep_workflow_id
from human42.stack.address import find_world
from human42.stack.orphans import is_alive
from human42.stack.ports import free_port
from substrate.settings.folders import Folders
from tests.support.commands import run_forked
from workers.process import SETTINGS_VARIABLE
from workers.temporal import connect_to

HUMAN42 = str(Path(sys.executable).with_name("human42"))
VERDICTS = ("idea.graduated", "idea.abandoned", "idea.answered")


def eventually(check, seconds=120, every=0.1):
    """The first truthy result. The limit only ends a test that hangs; it measures nothing."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx2.TransportError, httpx2.HTTPStatusError):
            if result := check():
                return result
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every)


def section(name, settings):
    return f"[{name}]\n" + "".join(f"{key} = {json.dumps(v)}\n" for key, v in settings.items())


def scripted_model(family, **fields):
    """One more free model for a `scripted_config`. Its family is its role, unless it has others."""
    entry = {"id": f"{family}-1", "provider": "scripted", "family": family, "roles": [family]}
    free = {"input_usd_per_mtok": "0", "output_usd_per_mtok": "0"}
    return section("[models]", entry | free | fields)


def scripted_config(
    provider, *, price="0", context_tokens=8192, timeout_seconds=120, concurrency=32
):
    return f"""
[tick]
min_seconds = 0.5
reconcile_seconds = 3

[broker]
backoff_seconds = 0.05
probe_seconds = 0.5

[[providers]]
name = "scripted"
base_url = "{provider.url}"
concurrency = {concurrency}
timeout_seconds = {timeout_seconds}

[[models]]
id = "script-1"
provider = "scripted"
family = "script"
roles = ["agent", "assessor", "moderator"]
input_usd_per_mtok = "{price}"
output_usd_per_mtok = "{price}"
context_tokens = {context_tokens}
"""


class World:
    # The tests set this. The benchmarks time the real script.
    forks_commands = False

    def __init__(self, home, config="", program=HUMAN42, **settings):
        """Settings are given as in the environment: `committee__seats=7`."""
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "config.toml").write_text(config)
        self.folders = Folders(self.home, Folders.from_environment().cache)
        self.program = program
        self.environment = os.environ | {"HUMAN42_HOME": str(self.home)}
        self.configure(**settings)
        self.port = free_port()
        self.http = httpx2.Client(
            base_url=f"http://127.0.0.1:{self.port}", trust_env=False, timeout=30
        )
        self.supervisor = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def configure(self, **settings):
        self.environment |= {f"HUMAN42_{name.upper()}": str(v) for name, v in settings.items()}

    def launch(self):
        with (self.home / "up.txt").open("w") as printed:
            self.supervisor = subprocess.Popen(
                [self.program, "up", "--port", str(self.port)],
                env=self.environment,
                cwd=self.home,
                stdout=printed,
                stderr=printed,
            )

    def start(self, seconds=200):
        self.launch()
        eventually(lambda: "Ctrl-C" in self.printed or self.supervisor.poll() is not None, seconds)
        assert self.supervisor.poll() is None, self.printed
        return self

    def stop(self):
        if self.supervisor and self.supervisor.poll() is None:
            self.supervisor.send_signal(signal.SIGINT)
            self.supervisor.wait(90)

    @property
    def printed(self):
        return (self.home / "up.txt").read_text()

    @property
    def address(self):
        return find_world(self.folders)

    @property
    def admin_url(self):
        server = self.address.owner_database_url.rpartition("@")[2]
        return f"postgresql://postgres:{self.folders.secret('postgres')}@{server}"

    def run(self, *arguments, seconds=200, **options):
        forks = self.forks_commands and self.program == HUMAN42
        run = run_forked if forks else partial(subprocess.run, capture_output=True, text=True)
        command = [self.program, *arguments]
        return run(command, env=self.environment, cwd=self.home, timeout=seconds, **options)

    def command(self, *arguments, **options):
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)["result"]

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def send(self, text, **fields):
        sent = self.http.post("/v1/thoughts", json={"text": text, **fields})
        assert sent.status_code == 202, sent.text
        return sent.json()["id"]

    def thought(self, thought):
        return self.get(f"/v1/thoughts/{thought}")

    def ended(self, thought, seconds=120):
        eventually(lambda: "closedAt" in self.thought(thought), seconds)
        return self.thought(thought)

    def events(self, **query):
        found = []
        while page := self.get("/v1/events", after=found[-1]["seq"] if found else 0, **query)[
            "events"
        ]:
            found += page
        return found

    def process(self, name):
        (record,) = self.folders.run.glob("children-*.json")
        return next(
            psutil.Process(pid) for each, pid, *_ in json.loads(record.read_text()) if each == name
        )

    def login(self, name):
        """The database address that the process was really given."""
        return json.loads(self.process(name).environ()[SETTINGS_VARIABLE])["database_url"]

    def sql(self, statement):
        """As the superuser, and on a thread of its own, so that any test may call it."""

        async def run():
            connection = await asyncpg.connect(self.admin_url)
            try:
                reads = statement.startswith("SELECT")
                return await (connection.fetch if reads else connection.execute)(statement)
            finally:
                await connection.close()

        with ThreadPoolExecutor() as thread:
            return thread.submit(asyncio.run, run()).result()

    @contextmanager
    def frozen(self, *names):
        """As their peers see a broken network: connections stay open, and nothing comes."""
        parents = [self.process(name) for name in names]
        family = [each for one in parents for each in (one, *one.children(recursive=True))]
        _signal_all(family, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal_all(family, signal.SIGCONT)

    def kill_everything(self):
        supervisor = psutil.Process(self.supervisor.pid)
        supervisor.suspend()
        processes = [*supervisor.children(recursive=True), supervisor]
        _signal_all(processes, signal.SIGKILL)
        self.supervisor.wait()
        eventually(lambda: not any(map(is_alive, processes)))

    async def temporal(self):
        return await connect_to(self.address)

    async def run_chore(self, name):
        await (await self.temporal()).get_schedule_handle(upkeep_workflow_id(name)).trigger()

    async def histories(self):
        client = await self.temporal()
        return [history async for history in client.list_workflows().map_histories()]

    def logs(self):
        return self.printed + "".join(path.read_text() for path in self.folders.logs.iterdir())


def _signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


# Every test sends from one address, and these limits have tests of their own.
NO_LIMITS = {
    "intake__visitor_per_minute": 10**6,
    "intake__visitor_waiting": 10**6,
    "intake__all_visitors_per_hour": 10**6,
    "intake__awaiting_moderation": 10**6,
}
