"""A real S3-compatible server on loopback, and a bucket in it for a test's snapshots."""

import secrets
import subprocess
from contextlib import contextmanager

import httpx2

from human42.stack.ports import free_port
from human42.stack.programs import Program
from substrate.settings.folders import write_private
from tests.support.compose import fetched
from tests.support.snapshots import snapshot_writer
from tests.support.world import eventually

KEY_ID = "tester"
_SECRET = secrets.token_hex(16)
_PREFIX = "a/b"


@contextmanager
def minio(folder, host="127.0.0.1"):
    programs, port = fetched(Program("MinIO", "minio-server", "2025.01.20.14.49.07")), free_port()
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": KEY_ID,
        "MINIO_ROOT_PASSWORD": _SECRET,
        "MINIO_BROWSER": "off",
        # It would otherwise ask its makers for a newer version.
        "MINIO_UPDATE": "off",
    }
    command = [
        programs / "minio",
        "server",
        "--quiet",
        f"--address={host}:{port}",
        folder / "data",
    ]
    url = f"http://{host}:{port}"
    with subprocess.Popen(command, env=environment) as server:
        try:
            # Unlike `live`, this waits until the server can store something.
            ready = f"{url}/minio/health/cluster"
            eventually(lambda: httpx2.get(ready, trust_env=False).raise_for_status())
            yield url
        finally:
            server.kill()


class Bucket:
    def __init__(self, store, endpoint):
        # Slow to import, and few tests need it.
        import boto3

        self.store, self.endpoint, self.name = store, endpoint, f"mind-{secrets.token_hex(4)}"
        self.address = f"s3://{self.name}/{_PREFIX}"
        self.client = boto3.Session(KEY_ID, _SECRET).client(
            "s3", "us-east-1", endpoint_url=endpoint
        )
        self.secret_file = store.folders.home / "s3.key"
        write_private(self.secret_file, _SECRET)

    def create(self, *, versioning=False, locked=False):
        self.client.create_bucket(Bucket=self.name, ObjectLockEnabledForBucket=locked)
        if versioning:
            self.client.put_bucket_versioning(
                Bucket=self.name, VersioningConfiguration={"Status": "Enabled"}
            )
        if locked:
            rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
            self.client.put_object_lock_configuration(
                Bucket=self.name,
                ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule},
            )

    @property
    def settings(self):
        place = {"bucket": self.name, "prefix": _PREFIX, "endpoint_url": self.endpoint}
        return place | {"access_key_id": KEY_ID, "secret_key_file": str(self.secret_file)}

    def snapshot_writer(self, **changed):
        return snapshot_writer(self.store, keep=1, folder="copy", s3=self.settings | changed)

    def fetched(self, name):
        """As `aws s3 sync` would leave it."""
        (folder := self.store.folders.home / name).mkdir()
        for each in self.client.list_objects_v2(Bucket=self.name).get("Contents", ()):
            path = folder / each["Key"].removeprefix(f"{_PREFIX}/")
            self.client.download_file(self.name, each["Key"], str(path))
        return folder

    def held_in_any_version(self):
        versions = self.client.list_object_versions(Bucket=self.name)["Versions"]
        return {each["Key"].removeprefix(f"{_PREFIX}/") for each in versions}
