"""`snapshot --save-key`: the world keeps a key only where its owner has a copy."""

import pytest

from domains.operations.snapshots.encryption import key_file_text, new_key, own_key, read_key_file
from substrate.settings.folders import write_private
from tests.support.world import World


@pytest.fixture
def world(tmp_path):
    return World(tmp_path / "world")


def test_the_same_key_is_saved_each_time(world, tmp_path):
    world.command("snapshot", "--save-key", "../saved.key")
    assert read_key_file(tmp_path / "saved.key") == (key := own_key(world.folders))
    assert (tmp_path / "saved.key").stat().st_mode & 0o777 == 0o600
    assert world.run("snapshot", "--save-key", "-").stdout == key_file_text(key)


@pytest.mark.parametrize(
    ("file", "cause"), [("here.key", "would be lost with it"), ("../other.key", "another key")]
)
def test_no_key_is_kept_that_was_not_saved(world, tmp_path, file, cause):
    write_private(tmp_path / "other.key", other := key_file_text(new_key()))
    assert cause in world.run("snapshot", "--save-key", file, "--json").stdout
    assert (own_key(world.folders), (tmp_path / "other.key").read_text()) == (None, other)


def test_a_deployed_world_keeps_it_only_among_the_brokers_secrets(world):
    (world.home / "deployment.json").touch()
    refused = world.run("snapshot", "--save-key", "-")
    assert (refused.returncode, refused.stdout, own_key(world.folders)) == (1, "", None)
    assert "the broker's secrets" in refused.stderr

    write_private(world.folders.login("broker"), "postgresql://broker@db/world")
    assert world.run("snapshot", "--save-key", "-").stdout == key_file_text(own_key(world.folders))
