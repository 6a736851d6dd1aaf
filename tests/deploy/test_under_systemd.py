"""The four units under a real systemd, on one host, installed with the manual's commands."""

from functools import partial

import pytest

from tests.support.debian import debian, index_variables
from tests.support.installed import (
    PATIENCE_SECONDS,
    Installed,
    client,
    config_for,
    scripted_models,
)
from tests.support.machine import machine
from tests.support.world import eventually

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.timeout(PATIENCE_SECONDS)]

PACKAGES = ("bubblewrap", "chromium", "dbus", "fonts-liberation", "git", "libatomic1")
PACKAGES += ("python3-venv", "sudo")
UNITS = ("human42", "human42-runner", "human42-inference", "human42-relay")
KERNEL_UNITS = ("systemd-sysctl.service", "systemd-binfmt.service")
KERNEL_UNITS += ("proc-sys-fs-binfmt_misc.automount", "proc-sys-fs-binfmt_misc.mount")
GATE = "\n[gate]\nport = 7443\nlocal_runner = false\n"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    system = debian("bookworm", "systemd", *PACKAGES)
    init = ["/lib/systemd/systemd", "--unit=multi-user.target"]
    with machine(system, tmp_path_factory.mktemp("systemd"), init) as host:
        state = partial(host.run, "systemctl", "is-system-running", "--wait")
        eventually(lambda: state().stdout.strip() in ("running", "degraded"))
        # As on a real host, nothing may cover a part of /proc, or bubblewrap could not mount its
        # own. The boot is over, and with these masked, nothing will change the kernel's settings.
        host.must("systemctl", "mask", *KERNEL_UNITS)
        host.must("sh", "-c", "umount --lazy /proc/sys && umount /proc/sys/net")
        host.must("systemctl", "set-environment", *map("=".join, index_variables().items()))
        yield host


@pytest.fixture(scope="module")
def models(host):
    with scripted_models(host) as provider:
        yield provider


@pytest.fixture(scope="module")
def world(host, models):
    install = partial(host.must, "deploy/install.sh", seconds=PATIENCE_SECONDS)
    host.file("/var/lib/human42").mkdir()
    host.file("/var/lib/human42/config.toml").write_text(config_for(models) + GATE)
    install("engine")
    world = Installed(client(host, "http://127.0.0.1:8042"), partial(host.run, "human42"))
    eventually(lambda: world.get("/healthz"), 1200, every=1)
    for name, duty, *options in (
        ("sandbox", "runner"),
        ("gpu", "inference", "--server", models.url, "--slots", "3"),
        ("edge", "relay", "--port", "8043"),
    ):
        world.command("certs", "issue", name, "--duty", duty)
        install(duty, "127.0.0.1:7443", f"/var/lib/human42/secrets/certs/hosts/{name}", *options)
    eventually(lambda: world.checks()["runner"] == "ok", 600, every=5)
    return world


def shown(host, name):
    """By unit."""
    values = host.must("systemctl", "show", "--value", f"--property={name}", *UNITS).split()
    return dict(zip(UNITS, values, strict=True))


def relay_shows(host, words):
    with client(host, "http://127.0.0.1:8043") as relay:
        return eventually(lambda: words in relay.get("/v1/snapshot").text, 300, every=1)


def test_a_thought_reaches_its_verdict_by_way_of_all_four(world, host):
    assert world.graduates("Plant a park")
    assert relay_shows(host, "Plant a park")
    assert world.checks()["canary"] == "ok"
    assert shown(host, "NRestarts") == dict.fromkeys(UNITS, "0")


def test_the_runners_unit_lets_bubblewrap_and_chromium_draw_a_patch(world, models):
    assert world.draws_a_patch(models)["render"]


def test_each_unit_is_started_again_after_a_kill(world, host):
    host.must("systemctl", "kill", "--kill-whom=main", "--signal=KILL", *UNITS)
    eventually(lambda: "0" not in shown(host, "NRestarts").values(), 300, every=1)
    eventually(lambda: world.get("/healthz") and world.checks()["runner"] == "ok", 600, every=5)
    assert world.graduates("Come back")
    assert relay_shows(host, "Come back")


def test_the_engines_own_runner_works_in_its_unit_after_a_reload(world, host):
    before, config = shown(host, "MainPID")["human42"], host.file("/var/lib/human42/config.toml")
    host.must("systemctl", "stop", "human42-runner")
    config.write_text(config.read_text().replace("local_runner = false", "local_runner = true"))
    host.must("systemctl", "reload", "human42")
    eventually(lambda: "workers.runner" in host.must("systemctl", "status", "-l", "human42"), 600)
    eventually(lambda: world.get("/healthz") and world.checks().get("canary") == "ok", 600, every=5)
    assert shown(host, "MainPID")["human42"] == before


def test_each_unit_stops_cleanly_and_no_sign_in_link_is_in_the_journal(world, host):
    host.must("systemctl", "start", *UNITS)
    link = world.command("sign-in")["url"]
    host.must("systemctl", "stop", *UNITS)
    assert shown(host, "Result") == dict.fromkeys(UNITS, "success")
    journal = host.must("journalctl", "--no-pager")
    assert "Stopped human42.service" in journal
    assert "with signal SIGKILL" not in journal.rpartition("Stopping human42.service")[2]
    assert link.partition("?")[0] not in journal
    assert not host.file("/var/lib/human42/postgres/postmaster.pid").exists()
