"""The owner's commands, run where they see what the `owner` container sees."""

from datetime import timedelta

import pytest

from domains.world import service as world
from domains.world.pause_guard import Held
from human42.cli.doctor import doctor_checks
from human42.stack.address import Address, publish_deployment
from human42.stack.one_off_workers import run_in_scratch_world
from human42.stack.ports import free_port
from substrate.db.log import now
from substrate.gate.jobs import show_host
from substrate.settings.folders import write_private
from tests.support.store import quiet, scripted_settings

CONFIG = """
[[providers]]
name = "own"
hosts = ["here", "gone"]

[github]
repository = "ada/mind"
token_file = "keys/github.key"

[heartbeat]
url_file = "keys/heartbeat.url"

[identity]
issuer = "https://tenant.example.test/"
client_id = "console"
client_secret_file = "secrets/api/sign-in.key"
owner_subject = "ada"
"""


@pytest.fixture
async def folders(store, monkeypatch):
    await store.found()
    folders, down = store.folders, f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("HUMAN42_HOME", str(folders.home))
    folders.config.write_text(CONFIG)
    for role in ("api", "owner"):
        write_private(folders.login(role), store.logins[role])
    servers = {"temporal_address": down, "temporal_namespace": "minds", "gate_address": down}
    site = {"url": f"http://{down}", "local_url": f"http://{down}"}
    publish_deployment(folders, Address(configured_at=now(), **servers, **site))
    return folders


async def test_doctor_checks_the_secrets_at_hand_and_names_the_host_that_is_gone(folders, store):
    async def faults():
        found = [each async for each in doctor_checks(folders) if each.result == "failed"]
        return {each.name for each in found}, " ".join(each.message for each in found)

    async with store.gate.autocommit() as connection:
        await show_host(connection, "here")
    names, told = await faults()
    assert names & {"gate", "github", "inference", "secrets"} == {"gate", "inference", "secrets"}
    assert ("client_secret_file" in told, "heartbeat" in told) == (True, False)
    assert ("gone is not dialling" in told, "here is not dialling" in told) == (True, False)

    write_private(folders.login("broker"), store.logins["broker"])
    _, told = await faults()
    assert ("token_file" in told, "heartbeat" in told) == (True, True)


async def test_a_fork_obeys_a_hold_that_only_the_log_has(folders, store):
    await world.pause(store.owner, None, timedelta(hours=1))
    with pytest.raises(Held):
        await anext(
            run_in_scratch_world("research", scripted_settings(), folders, quiet(), "", None)
        )
