"""What the tests of Compose, systemd and Kubernetes share: the settings, and what must work."""

import json
import subprocess
from contextlib import contextmanager

import httpx2

from tests.support.display_changes import COMPLAINT, as_display, replacing, stages
from tests.support.provider import Provider
from tests.support.world import HUMAN42, World, eventually, scripted_config, scripted_model

# It only ends a test that hangs. An install is slow on a busy machine.
PATIENCE_SECONDS = 3000
_ENTRY, _START = "observatory/renderer.js", "export function start(root, host) {\n"
_SETTINGS = """
[committee]
seats = 3
rounds = 0

[daydream]
enabled = false

[intake]
visitor_per_minute = 1000
"""


class _Inside(httpx2.HTTPTransport):
    def __init__(self, host):
        super().__init__()
        self._host = host

    def handle_request(self, request):
        with self._host.inside():
            return super().handle_request(request)


def client(host, url):
    return httpx2.Client(base_url=url, transport=_Inside(host), timeout=60)


class Installed(World):
    """A world that something else started. `run` runs the owner's commands."""

    def __init__(self, http, run):
        self.http, self.run = http, run

    def graduates(self, words):
        """With the hooks of its tick, which only a runner can have run."""
        thought = eventually(lambda: self.get("/healthz"), 600, every=1) and self.send(words)
        assert self.ended(thought, 600)["status"] == "graduated"
        tick = self.thought(thought)["committees"][-1]["tick"]
        triaged = [event["payload"] for event in self.events(type="tick.triaged")]
        return next(each["hooks"] for each in triaged if each["tick"] == tick)

    def checks(self):
        told = json.loads(self.run("doctor", "--json").stdout)
        checks = told["result" if told["ok"] else "error"]["checks"]
        return {each["name"]: each["result"] for each in checks}

    def draws_a_patch(self, models):
        """Returns the checks that a patch to the display has passed."""

        def rested():
            task = self.thought(change).get("task", {})
            assert not any(step.get("alarming") for step in task.get("steps", ())), task
            assert "blocked" not in task.get("message", ""), task
            return task.get("stage") == "awaiting_approval" and task

        models.script("assessment", as_display, COMPLAINT)
        models.script("plan_renderer", stages(_ENTRY))
        models.script("edit_renderer", replacing((_START, f'{_START}  root.lang = "en";\n')))
        change = self.send(COMPLAINT)
        task = eventually(rested, seconds=1200, every=2)
        assert self.events(type="task.rendered")
        return task["patch"]["checks"]


@contextmanager
def scripted_models(host):
    with host.inside():
        provider = Provider()
    try:
        yield provider
    finally:
        provider.stop()


def config_for(models):
    """Its one provider is the inference host `gpu`."""
    config = scripted_config(models, context_tokens=32_000)
    config = config.replace(f'base_url = "{models.url}"', 'hosts = ["gpu"]') + _SETTINGS
    for role in ("implementer", "reviewer"):
        config += scripted_model(role, context_tokens=32_000)
    return config


@contextmanager
def inference_host(host, gate, certificate, models):
    command = [HUMAN42, "worker", "inference", "--gate", gate, "--certificate", certificate]
    with host.inside():
        worker = subprocess.Popen([*command, "--server", models.url, "--slots", "3"])
    with worker:
        try:
            yield
        finally:
            worker.terminate()
