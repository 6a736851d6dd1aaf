"""`certs`, and what the one-process commands say to bad input."""

import json
import os
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from human42.cli.app import app
from human42.stack.rotation import LOGS_KEPT, rotate
from substrate.gate.authority import Authority

MODELS = """
[[providers]]
name = "own"
hosts = ["gpu"]
[[models]]
id = "m"
provider = "own"
family = "m"
roles = ["agent"]
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("HUMAN42_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    # Input that is wrongly let through must not turn the test run into a worker.
    monkeypatch.delattr(os, "execve")

    def command(typed):
        told = json.loads(CliRunner().invoke(app, [*typed.split(), "--json"]).stdout)
        return told["result"] if told["ok"] else told["error"]["message"]

    return command


def test_a_certificates_life(run, tmp_path):
    assert run("certs issue gpu --duty inference --to carried --days 10")["state"] == "due"
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "carried").iterdir()} == {0o600}
    assert "PRIVATE" not in (tmp_path / "carried" / "ca.pem").read_text()
    assert "already" in run("certs issue gpu --duty runner")
    assert run("certs renew gpu")["duty"] == "inference"
    assert run("certs revoke gpu --older")["revoked"] == 1
    assert [each["state"] for each in run("certs list")["certificates"]] == ["revoked", "valid"]
    assert run("certs revoke gpu")["revoked"] == 1
    assert "was revoked" in run("certs renew gpu")
    assert run("certs issue gpu --duty runner")["state"] == "valid"


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("certs issue ../up --duty runner", "no name for a host"),
        ("certs issue gate --duty runner", "to itself"),
        ("certs revoke gate", "cannot be revoked"),
        ("certs revoke gpo", "Did you mean 'gpu'?"),
        ("worker runner --gate engine --certificate {hosts}/gpu", "host:7443"),
        ("worker runner {gate} --certificate nowhere", "holds no certificate"),
        ("worker runner {gate} --certificate {hosts}/gpu", "not issued for the duty 'runner'"),
        ("worker runner {gate} --certificate {hosts}/old", "expired on"),
        ("worker runner {gate} --certificate {hosts}/torn", "damaged"),
        ("worker inference {gate} --certificate {hosts}/gpu --server http://a.invalid", "loopback"),
        ("worker inference {gate} --certificate {hosts}/gpu --key-file sk-1", "missing or empty"),
        ("worker broker", "has not been prepared"),
        ("prepare", "Only `up` runs the embedded models"),
    ],
)
def test_bad_input_is_explained(run, tmp_path, typed, said):
    authority = Authority(tmp_path / "secrets" / "certs")
    authority.issue("gpu", "inference")
    authority.issue("old", "runner", timedelta(minutes=-1))
    (authority.ensure("torn", "runner") / "identity.pem").write_text("-----BEGIN")
    assert said in run(typed.format(gate="--gate 127.0.0.1:9", hosts="secrets/certs/hosts"))


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (MODELS, "Set database_url and temporal_address"),
        (MODELS.replace('hosts = ["gpu"]', ""), "either base_url, or the hosts"),
        (MODELS.replace('["gpu"]', '["gpu"]\napi_key_file = "a.key"'), "--key-file"),
        ('[temporal_tls]\nkey_file = "a.key"', "both cert_file and key_file"),
        ('[temporal_tls]\nca_fiel = "a"', "Did you mean 'ca_file'"),
    ],
)
def test_settings_that_cannot_be_deployed_are_explained(run, tmp_path, config, said):
    (tmp_path / "config.toml").write_text(config)
    assert said in run("prepare")


def test_a_log_is_rotated_under_its_writer(tmp_path):
    with (log := tmp_path / "engine.log").open("ab", buffering=0) as writer:
        for line in "abcde":
            writer.write(line.encode() * 11)
            rotate(log, max_bytes=10)
        writer.write(b"f")
        rotate(log, max_bytes=10)
    kept = {path.name: path.read_text()[:1] for path in tmp_path.iterdir()}
    older = {f"engine.{n}.log": "edcba"[n - 1] for n in range(1, LOGS_KEPT + 1)}
    assert kept == {"engine.log": "f"} | older
