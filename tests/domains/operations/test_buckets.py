"""Snapshots in S3, which moto stands in for."""

from base64 import b64encode
from hashlib import md5

import boto3
import httpx2
import pytest
from moto.server import ThreadedMotoServer

from contract.errors import InvalidRequest
from domains.operations.snapshots.encryption import keep_own_key, new_key
from domains.operations.snapshots.manifest import SnapshotDamaged
from domains.operations.status import read_status
from substrate.settings.folders import write_private
from tests.support.snapshots import contents, restored, snapshot_writer


class Bucket:
    def __init__(self, store, endpoint):
        self.store, self.endpoint = store, endpoint
        self.client = boto3.Session("id", "hunter2").client(
            "s3", "us-east-1", endpoint_url=endpoint
        )
        write_private(store.folders.home / "s3.key", "hunter2")

    def snapshot_writer(self, **changed):
        s3 = {"bucket": "mind", "prefix": "a/b", "endpoint_url": self.endpoint}
        login = {"access_key_id": "id", "secret_key_file": "s3.key"}
        return snapshot_writer(self.store, keep=1, folder="copy", s3=s3 | login | changed)

    def fetched(self, name):
        """As `aws s3 sync` would leave it."""
        (folder := self.store.folders.home / name).mkdir()
        for each in self.client.list_objects_v2(Bucket="mind").get("Contents", ()):
            path = folder / each["Key"].removeprefix("a/b/")
            self.client.download_file("mind", each["Key"], str(path))
        return folder


@pytest.fixture
async def bucket(store):
    await store.found()
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    made = Bucket(store, f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    yield made
    # Its buckets outlive the server, in this process.
    httpx2.post(f"{made.endpoint}/moto-api/reset", trust_env=False)
    server.stop()


async def test_a_bucket_is_kept_up_to_date_and_its_failure_stops_no_other_copy(store, bucket):
    keep_own_key(store.folders, key := new_key())
    shipping = bucket.snapshot_writer()
    failures = (await shipping.ship()).failures
    assert (list(failures), "NoSuchBucket" in failures["s3"].cause) == (["s3"], True)
    async with store.api.snapshot() as connection:
        copies = (await read_status(connection)).recovery.copies
    verified = {each.place: bool(each.verified_at) for each in copies}
    assert verified == {"local": True, "folder": True, "s3": False}
    bucket.client.create_bucket(Bucket="mind")
    await shipping.ship()
    await shipping.ship("now")
    await store.submit("Plant a park")
    manifest = (await shipping.ship()).manifest
    fetched = bucket.fetched("fetched")
    pieces = {f"{piece.name}.age" for piece in manifest.pieces}
    assert {path.name for path in fetched.iterdir()} == {"manifest.json", *pieces}
    assert all((fetched / name).read_bytes().startswith(b"age-encryption.org") for name in pieces)

    with pytest.raises(InvalidRequest, match="is encrypted"):
        await restored(store, fetched)
    with pytest.raises(SnapshotDamaged, match="another key"):
        await restored(store, fetched, key=new_key())
    url = (await restored(store, fetched, key=key))[1]
    assert await contents(url) == await contents(store.admin_url)
    for folder in (store.folders.snapshots, store.folders.home / "copy"):
        assert {path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())} == {0}


async def test_nothing_leaves_until_the_key_is_saved_and_older_pieces_are_replaced(store, bucket):
    bucket.client.create_bucket(Bucket="mind")
    await bucket.snapshot_writer(encrypt=False).ship()
    older = bucket.fetched("older")
    await store.submit("Plant a park")
    assert "saved the key" in (await bucket.snapshot_writer().ship()).failures["s3"].cause
    assert len(list(bucket.fetched("unchanged").iterdir())) == len(list(older.iterdir()))

    keep_own_key(store.folders, key := new_key())
    assert (await bucket.snapshot_writer().ship()).failures == {}
    assert {path.suffix for path in bucket.fetched("newer").iterdir()} == {".json", ".age"}
    assert (await restored(store, older, key=key))[0].pieces == 1


async def test_each_upload_has_the_checksum_that_object_lock_demands(bucket):
    bucket.client.create_bucket(Bucket="mind", ObjectLockEnabledForBucket=True)
    shipping, sent = bucket.snapshot_writer(encrypt=False), []
    (await shipping.open("s3"))._client.meta.events.register(
        "before-send.s3.PutObject", lambda request, **_: sent.append(request.headers["Content-MD5"])
    )
    await shipping.ship()
    digests = (md5(path.read_bytes()).digest() for path in bucket.fetched("fetched").iterdir())
    assert set(sent) == set(map(b64encode, digests))
