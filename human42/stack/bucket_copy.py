"""Fetches a snapshot from S3 for a restore, on a machine that may have no settings at all."""

import json
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Final

from pydantic import ValidationError

from contract.errors import Human42Error, InvalidRequest
from human42.stack.one_off_workers import run_worker
from human42.stack.progress import Progress
from substrate.folder_locks import is_locked, locked
from substrate.settings.folders import Folders
from substrate.settings.schema import S3, Settings, Snapshots
from substrate.settings.secret_files import S3_KEY, read_key

_ADDRESS: Final = re.compile(r"s3://(?P<bucket>[\w.-]+)(/(?P<prefix>.*))?", re.IGNORECASE)
_SCRATCH: Final = "fetched-"


def is_address(source: str) -> bool:
    return "://" in source


def bucket_at(address: str, given: Mapping[str, str], settings: Settings, home: Path) -> S3:
    """`given` are settings of [snapshots.s3], typed as options. The configured ones fill in."""
    if not (named := _ADDRESS.fullmatch(address)):
        raise InvalidRequest(
            "That is not the address of a bucket.",
            "Write it as s3://BUCKET/PREFIX, and give any other store's own with --endpoint-url.",
        )
    configured = settings.snapshots.s3.model_dump() if settings.snapshots.s3 else {}
    try:
        bucket = S3.model_validate({**configured, **given, **named.groupdict("")})
    except ValidationError as error:
        faults = {_option(str(each["loc"][0])): each for each in error.errors()}
        if missing := [option for option, each in faults.items() if each["type"] == "missing"]:
            raise InvalidRequest(
                f"Reading from a bucket needs {' and '.join(missing)}.",
                "Give the id of a key that may read it, and a file of mode 600 with its secret.",
            ) from None
        option, fault = faults.popitem()
        told = fault["msg"].removeprefix("Value error, ")
        raise InvalidRequest(f"{option} is not valid: {told}.", "Correct it.") from None
    setting = "--secret-key-file" if "secret_key_file" in given else S3_KEY
    read_key(home, bucket.secret_key_file, setting)
    return bucket


@asynccontextmanager
async def copy_of(
    bucket: S3, folders: Folders, progress: Progress, *, has_key: bool
) -> AsyncIterator[Path]:
    """Yields a folder with every file that the bucket holds under its prefix."""
    address = f"s3://{bucket.bucket}/{bucket.prefix}"
    folders.run.mkdir(mode=0o700, parents=True, exist_ok=True)
    for abandoned in folders.run.glob(f"{_SCRATCH}*"):
        if not is_locked(abandoned):
            shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folders.run) as made, locked(Path(made)):
        scratch = Folders(Path(made), folders.cache)
        scratch.logs.mkdir()
        scratch.snapshots.mkdir()
        orders = json.dumps({"to": str(scratch.snapshots), "hasKey": has_key})
        settings = Settings(snapshots=Snapshots(s3=bucket))
        lines = run_worker("fetch_snapshot", None, settings, folders, orders, scratch)
        async with aclosing(lines):
            with progress.downloading(address, int(await anext(lines))) as arrived:
                async for line in lines:
                    arrived(int(line))
        try:
            yield scratch.snapshots
        except Human42Error as error:
            # The folder is about to go, and whatever is wrong with it is wrong in the bucket.
            error.cause = error.cause.replace(str(scratch.snapshots), address)
            error.args = (f"{error.cause} {error.remedy}",)
            raise


def _option(setting: str) -> str:
    return "The address" if setting in ("bucket", "prefix") else "--" + setting.replace("_", "-")
