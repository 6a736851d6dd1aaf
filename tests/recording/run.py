"""Records what a release stores and offers as fixtures: `make fixtures ARGS=v4`.

A recording is never replaced. It stands for what users of that release have stored.
"""

import argparse
import asyncio
import gzip
import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from filelock import AsyncFileLock
from google.protobuf.json_format import MessageToJson

from contract.workload_steps import TIDY_WORKLOADS
from domains.operations.histories import archive_histories, publishable
from domains.operations.snapshots.archiving import move_calls, move_histories
from domains.operations.snapshots.places import Folder
from human42.stack.programs import POSTGRES
from substrate.db.database import Database
from substrate.db.log import now
from tests.recording import reaching, thinking
from tests.support.chat.worlds import stand_ins
from tests.support.gitea import Hosted, gitea
from tests.support.identity import IdentityProvider
from tests.support.load import small_roster
from tests.support.provider import Provider
from tests.support.record import FIXTURES
from tests.support.sources import Feed
from tests.support.stripe import Stripe
from tests.support.surface import documented, names, payloads
from tests.support.world import NO_LIMITS, World, scripted_config, section
from workers.engine import WORKFLOWS

_SETTINGS = """
[committee]
seats = 3

[budget]
monthly_usd = "5"

[change]
least_ticks = 1
"""
# What a schedule adds to a workflow's id. It has colons, which not every disk allows.
_SCHEDULED_AT = re.compile(r"-\d{4}-\d\d-\d\dT.*")


def record(folder, home, outside):
    provider = Provider()
    stripe, idp, platforms, feed, forge = map(
        outside.enter_context, (Stripe(), IdentityProvider(), stand_ins(), Feed(), gitea("mind"))
    )
    outside.callback((hosted := Hosted(forge, home / "hosted.git")).stop)
    small_roster(home)
    config = scripted_config(provider, price="0.5") + _SETTINGS
    config += "\n" + section("identity", idp.settings(home))
    config += "\n" + section("stripe", stripe.settings(home, quick_poll_seconds=1))
    # With no implementer yet, so that the owner writes the patch.
    with World(home, config, daydream__enabled=False, roster__least=3, **NO_LIMITS) as world:
        thinking.live_a_little(world, provider)
        thinking.change_and_decide(world)
        asyncio.run(thinking.take_money(world, provider, stripe, idp))
        for _ in range(2):
            world.sql("SELECT pack_calls('infinity', 50, 10000000, -1)")

    config += reaching.config_for(home, platforms, feed, hosted)
    for each in (home, folder):
        (each / "config.toml").write_text(config.lstrip())
    with world:
        _write_json(folder / "openapi.json.gz", world.get("/openapi.json"))
        reaching.decide_on_evidence(world, provider)
        reaching.hear_from_outside(world, platforms, feed)
        reaching.carry_out(world, provider)
        reaching.restyle(world, provider)
        thinking.hold_and_redact(world)
        world.run("doctor")
        asyncio.run(_archive_some(world))
        asyncio.run(_save_histories(world, folder / "histories"))
        _save_database(world, folder / "database.sql.gz")
        world.command("export", str(folder / "bundle.zip"))
        world.command("snapshot")
        world.ended(world.send("One more, for the segment that is shipped at shutdown"))
    shutil.copytree(world.folders.snapshots, folder / "snapshot")


async def _archive_some(world):
    folder = Folder(world.folders.archive)
    async with Database(world.admin_url) as database:
        await archive_histories(await world.temporal(), database)
        # The broker's own upkeep would delete a file that is not yet listed.
        async with AsyncFileLock(world.folders.run / "archive.lock"):
            assert await move_calls(database, folder, now(), 1)
            assert await move_histories(database, folder, now(), 5)


async def _save_histories(world, folder):
    client = await world.temporal()
    # Enough signals that the Mind continues as new, which a fixture has to cover.
    while (await client.count_workflows("WorkflowType = 'Mind'")).count < 2:
        await client.get_workflow_handle("mind").signal("look")
        await asyncio.sleep(0.02)
    await world.run_chore(TIDY_WORKLOADS.name)
    ended = "WorkflowType = 'Janitor' AND ExecutionStatus = 'Completed'"
    while not (await client.count_workflows(ended)).count:
        await asyncio.sleep(0.2)
    folder.mkdir()
    types, saved = set(), set()
    for number, history in enumerate(reversed(await world.histories())):
        name = _SCHEDULED_AT.sub("", history.workflow_id)
        # Each run of a schedule is like the last.
        if name == history.workflow_id or name not in saved:
            written = MessageToJson(publishable(history), indent=None)
            (folder / f"{number:03}.{name}.json.gz").write_bytes(_zipped(written.encode()))
            types.add(
                history.events[0].workflow_execution_started_event_attributes.workflow_type.name
            )
            saved.add(name)
    assert not (missing := {each.__name__ for each in WORKFLOWS} - types), f"never ran: {missing}"


def _save_database(world, path):
    program = POSTGRES.folder(world.folders.cache) / "bin" / "pg_dump"
    dump = subprocess.check_output(
        [program, "--no-owner", world.admin_url], env={"PATH": os.defpath}
    )
    path.write_bytes(_zipped(dump))
    empty = re.findall(r"^COPY public\.(\w+) .*\n\\\.$", dump.decode(), re.M)
    print(
        f"These tables are empty, so no migration will be tried on their rows: {', '.join(empty)}"
    )


def _write_json(path, content):
    path.write_bytes(_zipped(json.dumps(content).encode()))


def _zipped(content):
    return gzip.compress(content, mtime=0)


def main():
    parser = argparse.ArgumentParser("make fixtures", description=__doc__)
    parser.add_argument("release", help="the name of a new folder in fixtures/")
    (folder := FIXTURES / parser.parse_args().release).mkdir()
    with tempfile.TemporaryDirectory() as home, ExitStack() as outside:
        try:
            record(folder, Path(home), outside)
        except BaseException:
            shutil.rmtree(folder)
            raise
    promised = documented(names(), FIXTURES.parent)
    (folder / "names.txt").write_text("".join(f"{name}\n" for name in sorted(promised)))
    _write_json(folder / "events.json.gz", payloads())


if __name__ == "__main__":
    main()
