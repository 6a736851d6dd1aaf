"""Workloads that run, and are cancelled, while the world is being broken, and their audit."""

import asyncio
import itertools
import json
import os
from collections import Counter
from contextlib import suppress

import psutil

from contract.errors import Human42Error
from contract.workloads import NewWorkload
from domains.workloads import service
from domains.workloads.plans import read_plan
from substrate.db.database import Database
from substrate.git.packs import pack_of
from tests.support.workloads import act, git, repository, run
from tests.support.world import eventually

_CANCEL_EVERY = 4
_OPEN_MAX = 2
# Tells this run's stray processes from those of a run beside it.
_FOR_EVER = f"9999.{os.getpid()}"
# A stage that is run twice on one copy, or on another's changes, leaves other lines than these.
_PLAN = {
    "stages": [
        run("first", f"echo first >>a; sleep {_FOR_EVER} & sleep 1"),
        run("left", "echo left >>a; sleep 1", "first"),
        {"id": "right", "needs": ["first"], "implement": "Add b."},
    ],
    "verify": ['[ "$(cat a b | xargs)" = "start first left right" ]'],
}


def implementer(call):
    is_first = len(call.body["messages"]) == 2
    return act("run", text="echo right >>b") if is_first else act("finish", text="Added.")


def builder(scene, stop):
    """Starts each workload under a key, until the world says that it has it."""
    project = repository(scene.world.home / "project", {"a": "start\n"})
    new = NewWorkload(plan=read_plan(json.dumps(_PLAN).encode()), repository="project")
    pack = pack_of(str(project), "HEAD")

    async def start(number):
        async with Database(scene.world.address.owner_database_url) as database:
            async with database.autocommit() as connection:
                unended = "SELECT count(*) FROM workloads WHERE ended_at IS NULL"
                if (await connection.exec_driver_sql(unended)).scalar() >= _OPEN_MAX:
                    return
            scene.workloads[number] = await service.start(database, new, pack, key=str(number))
            if number % _CANCEL_EVERY == 0:
                await asyncio.sleep(number % 3)
                await service.cancel(database, scene.workloads[number])

    for number in itertools.count(1):
        while number not in scene.workloads:
            if stop.wait(4):
                return
            with suppress(Human42Error, TimeoutError):
                asyncio.run(asyncio.wait_for(start(number), 60))


def audit_workloads(scene, events):
    world = scene.world
    rows = world.sql("SELECT id, key, state, cancelling FROM workloads")
    assert set(scene.workloads.values()) <= {row["id"] for row in rows}, "a workload was lost"
    ends = Counter(e["payload"]["workload"] for e in events if e["type"] == "workload.ended")
    assert ends == Counter(row["id"] for row in rows), "a workload has no end, or two"
    completed = [row["id"] for row in rows if row["state"] == "completed"]
    assert completed, "no workload completed"
    for row in (each for each in rows if each["state"] != "completed"):
        view = world.command("workload", "show", row["id"])
        assert view["state"] == ("cancelled" if row["cancelling"] else "failed"), view
        # A model that talks nonsense may fail a stage, and so may a full disk. A crash may not.
        assert row["cancelling"] or _has_an_excuse(view["failure"]), view
    (patch,) = {row["patch"] for row in world.sql(_PATCHES)}
    git(project := world.home / "project", "apply", given=patch)
    assert (project / "a").read_text() + (
        project / "b"
    ).read_text() == "start\nfirst\nleft\nright\n"

    world.command("workload", "sandboxes", "cleanup")
    eventually(lambda: not _left_behind(world))
    return {"workloads": len(rows), "workloads completed": len(completed)}


_PATCHES = """SELECT patch FROM workload_stages JOIN workloads ON id = workload
    WHERE workloads.state = 'completed' AND verifications IS NOT NULL"""


def _has_an_excuse(failure):
    return "It got no answer" in failure or "No space left" in failure


def _left_behind(world):
    run_folder = world.folders.run
    folders = [*(run_folder / "runner" / "trees").iterdir(), *(run_folder / "workloads").iterdir()]
    listed = psutil.process_iter(["cmdline"])
    sleepers = [each for each in listed if each.info["cmdline"] == ["sleep", _FOR_EVER]]
    return [*folders, *sleepers, *world.sql("SELECT job FROM job_blobs")]
