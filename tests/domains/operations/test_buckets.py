"""Snapshots in S3, at a real MinIO."""

import io
import random

import pytest

from contract.errors import InvalidRequest
from domains.operations.snapshots.encryption import keep_own_key, new_key
from domains.operations.snapshots.manifest import SnapshotDamaged
from domains.operations.status import read_status
from domains.privacy.service import redact
from substrate.settings.folders import write_private
from tests.support.snapshots import contents, restored, tables_that_say


async def test_a_bucket_is_kept_up_to_date_and_its_failure_stops_no_other_copy(store, bucket):
    keep_own_key(store.folders, key := new_key())
    shipping = bucket.snapshot_writer()
    failures = (await shipping.ship()).failures
    assert (list(failures), "NoSuchBucket" in failures["s3"].cause) == (["s3"], True)
    async with store.api.snapshot() as connection:
        copies = (await read_status(connection)).recovery.copies
    verified = {each.place: bool(each.verified_at) for each in copies}
    assert verified == {"local": True, "folder": True, "s3": False}
    bucket.create()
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
    bucket.create()
    await bucket.snapshot_writer(encrypt=False).ship()
    older = bucket.fetched("older")
    await store.submit("Plant a park")
    assert "saved the key" in (await bucket.snapshot_writer().ship()).failures["s3"].cause
    assert len(list(bucket.fetched("unchanged").iterdir())) == len(list(older.iterdir()))

    keep_own_key(store.folders, key := new_key())
    assert (await bucket.snapshot_writer().ship()).failures == {}
    assert {path.suffix for path in bucket.fetched("newer").iterdir()} == {".json", ".age"}
    assert (await restored(store, older, key=key))[0].pieces == 1


@pytest.mark.slow
@pytest.mark.parametrize("versioning", [pytest.param(False, marks=pytest.mark.long), True])
async def test_redacted_words_leave_the_bucket(store, bucket, versioning):
    bucket.create(versioning=versioning)
    thought = await store.submit("Ada lives by the marzipan works")
    shipping = bucket.snapshot_writer(encrypt=False)
    before = (await shipping.ship()).manifest
    assert await tables_that_say((await restored(store, bucket.fetched("before")))[1], "marzipan")

    await redact(store.owner, store.folders, thought)
    after = (await shipping.ship()).manifest
    assert bucket.held_in_any_version() == {"manifest.json", after.last.name}
    assert before.last.name != after.last.name
    url = (await restored(store, bucket.fetched("after")))[1]
    assert await tables_that_say(url, "marzipan") == set()


@pytest.mark.slow
async def test_object_lock_takes_every_upload_and_keeps_what_is_deleted_out_of_sight(bucket):
    bucket.create(locked=True)
    shipping = bucket.snapshot_writer(encrypt=False)
    first, second = await shipping.ship(), await shipping.ship("now")
    assert (first.failures, second.failures) == ({}, {})
    place, old = await shipping.open("s3"), first.manifest.last.name
    assert (old in place.sizes(), old in bucket.held_in_any_version()) == (False, True)

    # One of this size goes in parts.
    large = random.Random(42).randbytes(9 << 20)
    place.put("large", io.BytesIO(large))
    with place.reading("large") as read:
        assert read.read() == large


async def test_a_wrong_secret_is_named_and_not_repeated(store, bucket):
    bucket.create()
    write_private(store.folders.home / "s3.key", "xylophone")
    failure = (await bucket.snapshot_writer(encrypt=False).ship()).failures["s3"]
    assert failure.cause == f"{bucket.address}/ could not be used: SignatureDoesNotMatch."
