"""Ships a test's database, restores it into another, and compares the two."""

import secrets

from sqlalchemy import text

from domains.operations.snapshots.archive_upkeep import ArchiveUpkeep
from domains.operations.snapshots.dumping import read_tables
from domains.operations.snapshots.restoring import check_snapshot, restore_into
from domains.operations.snapshots.shipping import SnapshotWriter
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.schema import Snapshots
from tests.support.store import empty_database

NEVER_SHIPPED = {"unshipped", "shipped", "copies", "presence", "passes", "disk_samples"}


def snapshot_writer(store, **settings):
    return SnapshotWriter(store.broker, Snapshots(**settings), store.folders)


async def restored(store, source=None, **options):
    """Returns what the restore said, its database's address and its folders."""
    folders = Folders(store.folders.home / secrets.token_hex(4), store.folders.home / "cache")
    folders.home.mkdir()
    checked = check_snapshot(source or store.folders.snapshots, folders, **options)
    url = await empty_database(store.admin_url)
    async with Database(url) as database, database.transaction() as connection:
        return await restore_into(connection, folders, checked, thorough=True), url, folders


async def contents(url):
    """Every row that a snapshot should hold, by table. A restore adds the hold on paid calls."""
    async with Database(url) as database, database.snapshot() as connection:
        names = set(await read_tables(connection)) - NEVER_SHIPPED - {"unstated_spending"}
        return {
            name: sorted(await connection.scalars(text(f"SELECT t::text FROM {name} t")))
            for name in names
        }


async def tables_that_say(url, words):
    return {name for name, rows in (await contents(url)).items() if words in "".join(rows)}


def archive_upkeep(store, writer=None, **settings):
    writer = writer or snapshot_writer(store, **settings)
    return ArchiveUpkeep(store.broker, Snapshots(**settings), store.folders, writer)
