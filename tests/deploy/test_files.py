"""What the deployment's files promise, read by the programs that will read them."""

import os
import re
import shlex
import shutil
import subprocess
import tomllib

import pytest

from substrate.gate.authority import Authority
from tests.support.compose import CHECKOUT, read_compose
from tests.support.world import HUMAN42

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def compose(tmp_path_factory):
    return read_compose(tmp_path_factory.mktemp("compose"))


def having(compose, test):
    return {name for name, service in compose["services"].items() if test(service)}


def test_every_service_is_pinned_unprivileged_and_watched(compose):
    for name, service in compose["services"].items():
        assert re.search(r":\d+\.\d+", service["image"]), name
        assert service["user"].partition(":")[0] not in ("0", "root"), name
        assert service["cap_drop"] == ["ALL"], name
        assert ("healthcheck" in service) == (service["restart"] == "unless-stopped"), name


def test_only_those_who_must_can_reach_temporal_and_the_runner_reaches_only_the_gate(compose):
    def beside(name):
        own = set(compose["services"][name]["networks"])
        return having(compose, lambda service: own & set(service["networks"])) - {name}

    assert beside("runner") == {"gate"}
    assert all(
        compose["networks"][n]["internal"] for n in compose["services"]["runner"]["networks"]
    )
    assert beside("temporal") & {"api", "runner"} == set()
    assert having(compose, lambda service: "ports" in service) == {"api", "gate"}
    published = [port for each in compose["services"].values() for port in each.get("ports", ())]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}


def test_keys_and_sealed_votes_are_the_brokers_alone(compose):
    for ending in ("deploy/keys", "snapshots", "scratch"):
        mounted = having(
            compose, lambda s, e=ending: any(v["source"].endswith(e) for v in s.get("volumes", ()))
        )
        assert mounted == {"broker"}
    assert having(compose, lambda s: "HUMAN42_DATABASE_URL" in s["environment"]) == {"prepare"}


def test_only_the_runner_has_looser_profiles_than_dockers_own(compose):
    assert having(compose, lambda s: s["security_opt"] != ["no-new-privileges:true"]) == {"runner"}
    assert "no-new-privileges:true" in compose["services"]["runner"]["security_opt"]


def test_the_manuals_variables_scale_the_workers(tmp_path, monkeypatch):
    for name, count in {"ENGINES": "2", "BROKERS": "3", "RUNNERS": "4"}.items():
        monkeypatch.setenv(name, count)
    services = read_compose(tmp_path)["services"]
    workers = [services[name] for name in ("engine", "broker", "runner")]
    assert [each["scale"] for each in workers] == [2, 3, 4]
    assert [each.keys() & {"ports", "container_name"} for each in workers] == [set()] * 3


def test_the_runners_unit_has_no_setting_that_stops_bubblewrap():
    unit = (CHECKOUT / "deploy" / "systemd" / "human42-runner.service").read_text()
    settings = set(re.findall(r"^(\w+)=", unit, re.MULTILINE))
    stopping = {"DynamicUser", "RestrictSUIDSGID", "RestrictNamespaces", "ProtectKernelTunables"}
    assert ("User" in settings, settings & stopping) == (True, set())


def test_the_image_is_built_from_every_package():
    wheel = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    wheel = wheel["targets"]["wheel"]
    let_in = (CHECKOUT / "deploy" / "Dockerfile.dockerignore").read_text().split()
    assert [n for n in (*wheel["packages"], *wheel["force-include"]) if f"!{n}" not in let_in] == []


@pytest.mark.parametrize("kind", ["engine", "runner", "inference", "relay"])
def test_each_host_is_installed_with_a_unit_whose_command_exists(kind, tmp_path):
    def install(*words):
        script, staged = CHECKOUT / "deploy" / "install.sh", os.environ | {"DESTDIR": str(tmp_path)}
        return subprocess.run([script, kind, *words], env=staged, capture_output=True, text=True)

    options = ""
    if kind == "engine":
        assert install().returncode == 0
    else:
        assert "has no ca.pem" in install("engine:7443", tmp_path).stderr
        assert "cannot read a key" in install("engine:7443", tmp_path, "--key-file", "a").stderr
        assert install("engine:7443", Authority(tmp_path / "ca").ensure("a", kind)).returncode == 0
        folder = tmp_path / "etc" / "human42" / kind
        assert (folder / "identity.pem").stat().st_mode & 0o777 == 0o600
        options = (folder / "environment").read_text().removeprefix("OPTIONS=")
    (unit,) = (tmp_path / "etc" / "systemd" / "system").iterdir()
    unit.write_text(unit.read_text().replace("/opt/human42/bin/human42", HUMAN42))
    command = re.search(r"ExecStart=(.*)", unit.read_text())[1].replace("$OPTIONS", options)
    subprocess.run([*shlex.split(command), "--help"], check=True, capture_output=True)
    if shutil.which("systemd-analyze"):
        verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True)
        assert unit.name.encode() not in verified.stderr
