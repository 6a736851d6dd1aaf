import pytest

from substrate.gate.authority import Authority
from substrate.gate.identity import GATE_NAME
from tests.support.load import small_roster
from tests.support.store import empty_database
from tests.support.temporal_server import temporal_server
from tests.support.tls import behind_mutual_tls
from tests.support.world import World, scripted_config


@pytest.mark.slow
async def test_a_world_runs_on_a_database_and_a_temporal_of_its_owners(
    tmp_path, provider, postgres
):
    async with temporal_server(tmp_path, "minds") as temporal:
        small_roster(tmp_path / "world")
        authority = Authority(tmp_path / "world" / "tls")
        authority.ensure("ours", "runner")
        settings = {
            "database_url": await empty_database(postgres),
            "temporal_namespace": "minds",
            "temporal_tls__ca_file": "tls/hosts/ours/ca.pem",
            "temporal_tls__server_name": GATE_NAME,
        }
        with behind_mutual_tls(temporal.address, authority.ensure("server", "gate")) as address:
            world = World(
                tmp_path / "world", scripted_config(provider), temporal_address=address, **settings
            )
            assert "[temporal_tls]" in world.run("prepare").stderr
            ours = "tls/hosts/ours/identity.pem"
            world.configure(temporal_tls__cert_file=ours, temporal_tls__key_file=ours)
            with world:
                told = world.command("think", "Outgrow one machine", "--wait")
                assert told["status"] == "graduated"
                assert not (world.home / "postgres").exists()
                assert not (world.home / "temporal").exists()
