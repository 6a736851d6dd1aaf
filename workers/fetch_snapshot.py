"""A broker that lives for one restore: it copies all that a bucket holds into a folder."""

import asyncio
import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from contract.errors import InvalidRequest, NotFound, Unavailable
from contract.figures import size
from domains.operations.snapshots.encryption import SUFFIX
from domains.operations.snapshots.manifest import MANIFEST
from domains.operations.snapshots.places import Folder
from substrate.integrations.s3 import Bucket
from substrate.settings.folders import HOME_VARIABLE, Folders
from substrate.settings.schema import Settings
from workers.process import run_process


async def serve(settings: Settings, folders: Folders) -> None:
    """Prints how many bytes there are, and after each file how many have arrived."""
    if settings.snapshots.s3 is None:
        raise LookupError("no bucket is configured")
    orders = json.load(sys.stdin)
    bucket, target = Bucket(settings.snapshots.s3, folders.home), Folder(Path(orders["to"]))
    try:
        # It goes first: a world that still writes there lists a piece only once it is whole.
        await asyncio.to_thread(_fetch, bucket, MANIFEST, target)
    except FileNotFoundError:
        raise NotFound(
            f"There is no snapshot in {bucket}: its {MANIFEST} is missing.",
            "Give the bucket and the prefix that the world had under [snapshots.s3].",
        ) from None
    sizes = {n: s for n, s in bucket.sizes().items() if n not in (MANIFEST, "", ".", "..")}
    if not orders["hasKey"] and any(name.endswith(SUFFIX) for name in sizes):
        raise InvalidRequest(
            f"The snapshot in {bucket} is encrypted.",
            "Give --key and the file that `snapshot --save-key` wrote.",
        )
    if (free_bytes := shutil.disk_usage(target.path).free) < (total_bytes := sum(sizes.values())):
        raise Unavailable(
            f"{bucket} holds {size(total_bytes)}, and {size(free_bytes)} is free here.",
            f"Make room, or set {HOME_VARIABLE} to a folder on a larger disk.",
        )
    print(total_bytes, flush=True)
    done_bytes = 0
    for name, size_bytes in sizes.items():
        # It may have been deleted since. If it is needed, the check of the snapshot says so.
        with suppress(FileNotFoundError):
            await asyncio.to_thread(_fetch, bucket, name, target)
        print(done_bytes := done_bytes + size_bytes, flush=True)


def _fetch(bucket: Bucket, name: str, target: Folder) -> None:
    with bucket.reading(name) as content:
        target.put(name, content)


if __name__ == "__main__":
    run_process(serve)
