"""When the world's disk will be full, going by how its free space has fallen."""

import shutil
from collections.abc import Sequence
from datetime import timedelta
from itertools import combinations
from statistics import median
from typing import Final

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.recovery import DiskForecast
from domains.operations.tables import DiskSampleRow, disk_samples
from substrate.db.database import Database
from substrate.db.log import now
from substrate.db.upserts import upsert
from substrate.settings.folders import Folders

SAMPLE_SECONDS: Final = 60
_DAY: Final = timedelta(days=1)
_REMEMBERED: Final = 7 * _DAY
# With fewer, a single download could pass for a trend.
_SAMPLES_MIN: Final = 6


async def sample_disk(database: Database, folders: Folders) -> None:
    usage, at = shutil.disk_usage(folders.home), now()
    read = {"at": at, "free_bytes": usage.free, "total_bytes": usage.total}
    hour = at.replace(minute=0, second=0, microsecond=0)
    async with database.transaction() as connection:
        await connection.execute(upsert(disk_samples, {"hour": hour}, read))
        await connection.execute(disk_samples.delete().where(disk_samples.c.at < at - _REMEMBERED))


async def read_disk_forecast(connection: AsyncConnection) -> DiskForecast | None:
    """None until the broker has first looked at the disk."""
    samples = (await connection.execute(select(disk_samples).order_by(disk_samples.c.hour))).all()
    return _forecast(samples) if samples else None


def _forecast(samples: Sequence[DiskSampleRow]) -> DiskForecast:
    latest = samples[-1]
    used = [(each.at, each.total_bytes - each.free_bytes) for each in samples]
    rate = None
    if len(used) >= _SAMPLES_MIN:
        # The median of all slopes, which a snapshot that comes or goes does not sway.
        slopes = (
            (b - a) / ((end - start) / _DAY) for (start, a), (end, b) in combinations(used, 2)
        )
        rate = round(median(slopes))
    return DiskForecast(
        free_bytes=latest.free_bytes,
        measured_hours=len(used),
        growth_bytes_a_day=rate,
        hours_until_full=24 * latest.free_bytes // rate if rate and rate > 0 else None,
    )
