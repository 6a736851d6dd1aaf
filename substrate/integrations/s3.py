"""A bucket as a place for snapshots. Only the broker's process reads its key."""

import hashlib
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Final

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from contract.errors import Unavailable
from substrate.settings.schema import S3
from substrate.settings.secret_files import S3_KEY, read_key

_CONFIG: Final = Config(
    connect_timeout=3,
    read_timeout=60,
    retries={"total_max_attempts": 2, "mode": "standard"},
    ignore_configured_endpoint_urls=True,
    # Not every compatible store knows the default checksums, and each piece is read back anyway.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class Bucket:
    def __init__(self, settings: S3, home: Path) -> None:
        self._bucket = settings.bucket
        self._prefix = f"{settings.prefix.strip('/')}/".lstrip("/")
        key = read_key(home, settings.secret_key_file, S3_KEY)
        with self._asking():
            # Given both keys, the library looks for none in the environment or on the network.
            self._client = boto3.Session(settings.access_key_id, key).client(
                "s3",
                region_name=settings.region,
                endpoint_url=settings.endpoint_url,
                config=_CONFIG,
            )
        for upload in ("PutObject", "UploadPart"):
            self._client.meta.events.register(f"before-call.s3.{upload}", _add_content_md5)

    def __str__(self) -> str:
        return f"s3://{self._bucket}/{self._prefix}"

    def sizes(self) -> dict[str, int]:
        with self._asking():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix, Delimiter="/"
            )
            return {
                each["Key"].removeprefix(self._prefix): each["Size"]
                for page in pages
                for each in page.get("Contents", ())
            }

    @contextmanager
    def reading(self, name: str) -> Iterator[IO[bytes]]:
        with self._asking():
            try:
                found = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            except self._client.exceptions.NoSuchKey:
                raise FileNotFoundError(f"{self}{name} is missing") from None
            with closing(found["Body"]) as body:
                yield body

    def put(self, name: str, content: IO[bytes]) -> None:
        with self._asking():
            self._client.upload_fileobj(content, self._bucket, self._prefix + name)

    def delete(self, name: str) -> None:
        key = self._prefix + name
        with self._asking():
            if self._client.delete_object(Bucket=self._bucket, Key=key).get("DeleteMarker"):
                self._delete_versions(key)

    def _delete_versions(self, key: str) -> None:
        """A bucket with versioning has only hidden the object, which may hold redacted words."""
        # Object Lock, or the key's rights, may forbid it. The marker goes last, and so then stays.
        with suppress(ClientError):
            listed = self._client.list_object_versions(Bucket=self._bucket, Prefix=key)
            for each in (*listed.get("Versions", ()), *listed.get("DeleteMarkers", ())):
                if each["Key"] == key and not listed["IsTruncated"]:
                    self._client.delete_object(
                        Bucket=self._bucket, Key=key, VersionId=each["VersionId"]
                    )

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except (ClientError, BotoCoreError, Boto3Error) as error:
            # A store's own message may repeat the request's signature.
            answered = isinstance(error, ClientError)
            code = error.response["Error"].get("Code") if answered else type(error).__name__
            raise Unavailable(
                f"{self} could not be used: {code}.",
                "Check [snapshots.s3], the key's rights and the network.",
            ) from None


def _add_content_md5(params: dict[str, Any], **_: object) -> None:
    """A bucket with Object Lock demands a checksum, and this is the one that every store knows."""
    body, digest = params["body"], hashlib.md5(usedforsecurity=False)
    start = body.tell()
    while block := body.read(1 << 20):
        digest.update(block)
    body.seek(start)
    params["headers"]["Content-MD5"] = b64encode(digest.digest()).decode()
