"""One world whose models are on an inference host, and whose telemetry is collected."""

import json
import subprocess
from typing import get_args

import psutil
import pytest

from contract.chain import sha256_hex
from substrate.gate.authority import Authority
from substrate.gate.identity import Identity
from substrate.gate.protocol import GET_BLOB, PUT_BLOB
from substrate.gate.tokens import Grant, Tokens
from substrate.telemetry.gauges import Gauge
from substrate.telemetry.recording import Metric
from tests.support import confinement
from tests.support.collector import Collector
from tests.support.load import small_roster
from tests.support.world import NO_LIMITS, World, eventually, scripted_config

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def collector():
    with Collector() as collecting:
        yield collecting


@pytest.fixture(scope="module")
def world(shared_provider, collector, tmp_path_factory):
    small_roster(home := tmp_path_factory.mktemp("hosts"))
    config = scripted_config(shared_provider).replace(
        f'base_url = "{shared_provider.url}"', 'hosts = ["gpu"]'
    )
    settings = {"telemetry__otlp_url": collector.url, "telemetry__export_seconds": 0.5}
    with World(home, config, committee__seats=3, **settings, **NO_LIMITS) as running:
        running.command("certs", "issue", "gpu", "--duty", "inference", "--to", "carried")
        command = [running.program, "worker", "inference", "--certificate", home / "carried"]
        command += ["--gate", running.address.gate_address, "--server", shared_provider.url]
        with (
            (running.folders.logs / "inference.log").open("w") as log,
            subprocess.Popen([*command, "--slots", "4"], stderr=log) as running.inference,
        ):
            yield running
            running.inference.terminate()
    assert running.inference.returncode == 0


@pytest.fixture(scope="module")
def thought(world):
    return world.ended(world.send("Plant a marzipan orchard"))


def test_a_host_that_opens_no_port_brings_a_thought_to_its_verdict(world, thought):
    assert (thought["status"], len(thought["votes"])) == ("graduated", 3)
    sockets = psutil.Process(world.inference.pid).net_connections()
    assert {each.status for each in sockets} & {"ESTABLISHED", "LISTEN"} == {"ESTABLISHED"}


def test_one_trace_runs_from_the_request_to_each_model_call(world, thought, collector):
    def calls():
        roots = {
            s.trace for s in collector.spans if s.facts.get("human42.thought") == thought["id"]
        }
        found = [s for s in collector.spans if s.trace in roots and s.name == "chat script-1"]
        return {tuple(collector.ancestry(span)) for span in found}

    # A proposal that graduates is screened once more.
    steps = ("moderate", "assess", "remark", "vote", "screen")
    eventually(
        lambda: calls() == {("POST /v1/thoughts", "Idea", s, "chat script-1") for s in steps}
    )
    vote = next(span for span in collector.spans if span.name == "vote")
    tick = next(span for span in collector.spans if [span.id] == vote.links)
    assert (tick.name, tick.facts["human42.tick"]) == ("Tick", vote.facts["human42.tick"])
    assert (tick.service, vote.service) == ("human42-engine", "human42-broker")
    eventually(
        lambda: collector.metrics == {*get_args(Metric), *get_args(Gauge)} - {"human42.budget.cap"}
    )


def test_telemetry_and_logs_hold_nobodys_words(world, thought, collector):
    world.get("/v1/thoughts", q="marzipan")
    world.http.post("/v1/marzipan", headers={"User-Agent": "marzipan"})
    world.http.delete("/v1/thoughts/marzipan")
    eventually(lambda: any(span.name == "DELETE /v1/thoughts/{id}" for span in collector.spans))
    told = b"".join(collector.raw) + world.logs().encode()
    assert [word for word in (b"marzipan", b"So says", b"It suits") if word in told] == []
    assert b"127.0.0.1" not in b"".join(collector.raw)
    for name in ("engine", "broker", "api"):
        lines = (world.folders.logs / f"{name}.log").read_text().splitlines()
        assert all("level" in json.loads(line) for line in lines)


def test_the_gate_refuses_all_but_a_hosts_own_work(world, tmp_path):
    cast = confinement.issue_the_cast(world.folders.certs, tmp_path)
    assert confinement.attempts(world.address.gate_address, cast) == confinement.EXPECTED


def test_a_genuine_token_serves_only_its_holder_and_the_blobs_that_it_names(world):
    authority = Authority(world.folders.certs)
    holder, other = (authority.ensure(name, "runner") for name in ("holder", "other"))
    tokens = Tokens(Identity.read(authority.folder_of("gate")).pem.decode())
    named, unnamed = (sha256_hex(content) for content in (b"named", b"unnamed"))
    token = tokens.seal("holder", Grant(b"task", [named]))

    def attempt(who, method, body):
        return confinement.outcome(world.address.gate_address, who, who, method, body, token)

    assert [attempt(holder, PUT_BLOB, each) for each in (b"named", b"unnamed")] == ["OK"] * 2
    assert attempt(holder, GET_BLOB, named.encode()) == "OK"
    assert attempt(holder, GET_BLOB, unnamed.encode()) == confinement.DENIED
    assert attempt(other, GET_BLOB, named.encode()) == confinement.DENIED


def test_renewed_certificates_are_taken_up_while_everything_runs(world, thought):
    authority = Authority(world.folders.certs)
    world.command("certs", "renew", "gpu", "--to", "carried")
    assert world.command("certs", "revoke", "gpu", "--older")["revoked"] == 1
    authority.issue("local-runner", "runner")
    authority.revoke("local-runner", only_older=True)
    eventually(lambda: world.logs().count("with the renewed certificate") == 2)
    sent = world.command("think", "Carry on with new keys", "--wait")
    assert sent["status"] == "graduated"
    assert "will be restarted" not in world.printed
