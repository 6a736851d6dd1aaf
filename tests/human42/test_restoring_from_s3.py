"""`restore s3://…` on a machine that has only the two keys, against a real MinIO."""

import json

import pytest

from domains.operations.snapshots.encryption import keep_own_key, key_file_text, new_key, own_key
from human42.stack.bucket_copy import copy_of
from substrate.settings.folders import write_private
from substrate.settings.schema import S3
from tests.support.minio import KEY_ID
from tests.support.store import quiet
from tests.support.world import World, section

pytestmark = pytest.mark.slow


@pytest.fixture
async def shipped(store, bucket):
    """The manifest of an encrypted copy, whose key is in `saved.key`."""
    bucket.create()
    keep_own_key(store.folders, key := new_key())
    write_private(store.folders.home / "saved.key", key_file_text(key))
    await bucket.snapshot_writer().ship()
    await store.submit("Plant a park")
    return (await bucket.snapshot_writer().ship()).manifest


def refusal(world, *arguments):
    done = world.run("restore", *arguments, "--json")
    assert done.returncode == 1
    assert {path.name for path in world.home.rglob("*")} <= {"config.toml", "run"}
    return json.loads(done.stdout)["error"]["message"]


async def test_a_fresh_machine_restores_from_the_address_and_the_two_keys(store, bucket, shipped):
    fresh = World(store.folders.home / "fresh")
    fresh.folders.config.unlink()
    login = ["--access-key-id", KEY_ID, "--secret-key-file", "../s3.key"]
    given = [bucket.address, "--endpoint-url", bucket.endpoint, *login]
    assert f"{bucket.address}/ is encrypted" in refusal(fresh, *given)

    told = fresh.command("restore", *given, "--key", "../saved.key", "--verify")
    assert (told["head"], told["pieces"]) == (shipped.last.head, 2)
    assert own_key(fresh.folders) == own_key(store.folders)
    assert list(fresh.folders.run.glob("fetched-*")) == []


@pytest.mark.long
async def test_a_fault_is_told_of_the_bucket_whose_login_the_settings_give(store, bucket, shipped):
    fresh = World(store.folders.home / "fresh", section("snapshots.s3", bucket.settings))
    elsewhere = f"s3://{bucket.name}/c"
    assert f"There is no snapshot in {elsewhere}/" in refusal(fresh, elsewhere)
    (await bucket.snapshot_writer().open("s3")).delete(shipped.last.name)
    told = refusal(fresh, bucket.address, "--key", "../saved.key")
    assert f"{shipped.last.name} is missing from {bucket.address}." in told


@pytest.mark.long
async def test_every_file_is_fetched_and_an_abandoned_copy_is_removed(store, bucket, shipped):
    bucket.client.put_object(Bucket=bucket.name, Key="a/b/of-a-later-kind", Body=b"kept")
    (abandoned := store.folders.run / "fetched-earlier").mkdir()
    async with copy_of(S3(**bucket.settings), store.folders, quiet(), has_key=True) as folder:
        copied = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert copied == {path.name: path.read_bytes() for path in bucket.fetched("all").iterdir()}
    assert copied["of-a-later-kind"] == b"kept"
    assert (abandoned.exists(), folder.exists()) == (False, False)
