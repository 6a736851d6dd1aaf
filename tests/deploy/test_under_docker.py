"""`deploy/install.sh compose`, under Docker's own engine, with the manual's commands."""

import json
from functools import partial

import pytest

from tests.support.installed import (
    PATIENCE_SECONDS,
    Installed,
    client,
    config_for,
    inference_host,
    scripted_models,
)
from tests.support.world import eventually

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.timeout(PATIENCE_SECONDS)]

COMPOSE = ("docker", "compose")
OURS = ("engine", "broker", "api", "gate", "runner")


@pytest.fixture(scope="module")
def models(docker):
    with scripted_models(docker) as provider:
        yield provider


@pytest.fixture(scope="module")
def world(docker, models):
    docker.file("deploy/config.toml").write_text(config_for(models))
    docker.must("deploy/install.sh", "compose", seconds=PATIENCE_SECONDS)
    owner = partial(docker.run, *COMPOSE, "run", "--rm", "owner")
    world = Installed(client(docker, "http://127.0.0.1:8042"), owner)
    world.command("certs", "issue", "gpu", "--duty", "inference")
    packing = "docker compose exec -T gate tar -C /world/secrets/certs/hosts -c gpu"
    docker.must("sh", "-c", f"{packing} | tar -x -C /tmp")
    with inference_host(docker, "127.0.0.1:7443", docker.file("/tmp/gpu"), models):
        yield world
    docker.must(*COMPOSE, "down", "--volumes")


def inspected(docker, service):
    container = docker.must(*COMPOSE, "ps", "--all", "--quiet", service).strip()
    return json.loads(docker.must("docker", "inspect", container))[0]


def test_a_thought_reaches_its_verdict(world):
    assert world.graduates("Plant a park")
    checks = world.checks()
    assert (checks["runner"], checks["canary"]) == ("ok", "ok")


def test_the_runners_container_draws_a_patch_to_the_display(world, models):
    assert world.draws_a_patch(models)["render"]


def test_a_container_reaches_only_those_on_its_networks(world, docker):
    def reaches(service, other, port):
        networks = inspected(docker, other)["NetworkSettings"]["Networks"].values()
        dial = "import socket, sys; socket.create_connection(sys.argv[1:], 3)"
        command = [*COMPOSE, "exec", service, "python", "-c", dial]
        return any(not docker.run(*command, n["IPAddress"], port).returncode for n in networks)

    assert reaches("runner", "gate", "7443")
    assert reaches("engine", "temporal", "7233")
    assert not reaches("runner", "postgres", "5432")
    assert not reaches("runner", "temporal", "7233")
    assert not reaches("api", "temporal", "7233")


def test_a_killed_process_is_started_again(world, docker):
    for service in OURS:
        docker.must("sh", "-c", f"kill -KILL {inspected(docker, service)['State']['Pid']}")
    for service in OURS:
        eventually(lambda s=service: inspected(docker, s)["RestartCount"], every=1)
    assert world.graduates("Come back")


def test_it_stops_cleanly_and_installing_again_keeps_the_world(world, docker):
    earlier = world.send("Remember this")
    docker.must(*COMPOSE, "stop")
    ended = {service: inspected(docker, service)["State"]["ExitCode"] for service in OURS}
    assert ended == dict.fromkeys(OURS, 0)
    docker.must("deploy/install.sh", "compose", seconds=PATIENCE_SECONDS)
    assert world.ended(earlier, 600)["status"] == "graduated"
    docker.must(*COMPOSE, "exec", "broker", "human42", "snapshot")
    assert world.command("verify", "--rebuild")["rebuilt"]
