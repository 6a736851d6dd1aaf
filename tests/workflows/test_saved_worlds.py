"""What earlier releases stored must still open: their histories replay and their logs verify."""

import gzip
import json
import subprocess
import zipfile

import pytest
from sqlalchemy import text
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from contract import steps
from contract.steps import TickRef
from domains.operations.verify import verify
from domains.thoughts.queries import list_thoughts
from human42.stack.programs import POSTGRES
from substrate.db.database import Database
from substrate.db.provision import provision
from tests.support.packs import PACK
from tests.support.record import RELEASES
from tests.support.store import SITE, empty_database
from tests.support.world import World
from workers.engine import WORKFLOWS
from workers.temporal import make_replayer
from workflows.calling import run_step


def histories(recording, pattern="*"):
    return [
        WorkflowHistory.from_json(
            path.name.split(".")[1], gzip.decompress(path.read_bytes()).decode()
        )
        for path in sorted((recording / "histories").glob(f"*.{pattern}.json.gz"))
    ]


_SCHEMA = text("""
    SELECT format('%s.%s %s', table_name, column_name, data_type)
    FROM information_schema.columns WHERE table_schema = 'public'
    UNION SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION SELECT concat(tablename, policyname, qual, with_check) FROM pg_policies
    UNION SELECT concat(grantee, table_name, column_name, privilege_type)
    FROM information_schema.column_privileges WHERE table_schema = 'public'
""")


async def schema_of(url):
    """A revision that was edited after its release leaves a saved database behind a new one."""
    async with Database(url) as database, database.autocommit() as connection:
        return set(await connection.scalars(_SCHEMA))


def test_there_is_a_recording():
    assert RELEASES


@pytest.mark.parametrize("recording", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("pattern", ["mind", "tick-*", "idea-*", "decision-*", "upkeep-*"])
async def test_saved_histories_replay(recording, pattern):
    replayer = make_replayer(WORKFLOWS)
    saved = histories(recording, pattern)
    assert len(saved) >= (1 if pattern in ("decision-*", "upkeep-*") else 2)
    for history in saved:
        await replayer.replay_workflow(history)


@pytest.mark.parametrize("recording", RELEASES[1:], ids=lambda path: path.name)
@pytest.mark.parametrize("pattern", ["workload-*", "sandboxes-*", "canary-*"])
async def test_saved_histories_of_workloads_replay(recording, pattern):
    saved = histories(recording, pattern)
    assert saved
    for history in saved:
        await make_replayer(WORKFLOWS).replay_workflow(history)


@workflow.defn(name="Tick", sandboxed=False)
class TickThatSkipsItsSyncs:
    @workflow.run
    async def run(self, ref: TickRef):
        await run_step(steps.OPEN_TICK, ref, "open")
        await run_step(steps.CLOSE_TICK, ref, "resolve")


async def test_a_changed_workflow_would_be_caught():
    replayer = Replayer(
        workflows=[TickThatSkipsItsSyncs],
        workflow_runner=UnsandboxedWorkflowRunner(),
        data_converter=pydantic_data_converter,
    )
    with pytest.raises(workflow.NondeterminismError):
        await replayer.replay_workflow(histories(RELEASES[-1], "tick-1")[0])


@pytest.mark.parametrize("recording", RELEASES, ids=lambda path: path.name)
async def test_a_saved_database_migrates_verifies_and_reads(recording, postgres, store):
    # `store` has made the roles that the dump grants to.
    url = await empty_database(postgres)
    psql = POSTGRES.folder(store.folders.cache) / "bin" / "psql"
    dump = gzip.decompress((recording / "database.sql.gz").read_bytes())
    subprocess.run(
        [psql, "--quiet", "--set=ON_ERROR_STOP=1", url], input=dump, capture_output=True, check=True
    )
    logins = await provision(url, "secret")
    every_call = text("SELECT (to_jsonb(all_calls) - 'pack')::text FROM all_calls")
    assert await schema_of(url) == await schema_of(store.admin_url)
    async with Database(logins["owner"]) as database, database.snapshot() as connection:
        listed = await list_thoughts(connection, SITE, status=None, before=None, limit=100)
        assert (await verify(connection, rebuild=True)).votes > 0
    async with Database(logins["broker"]) as database, database.transaction() as connection:
        calls = set(await connection.scalars(every_call))
        assert await connection.scalar(text(PACK), {"calls": 150, "bytes": 10**7}) == 150
        assert set(await connection.scalars(every_call)) == calls
    statuses = {thought.status for thought in listed.thoughts}
    assert statuses >= {"graduated", "abandoned", "answered", "refused", "expired"}


@pytest.mark.slow
@pytest.mark.parametrize("recording", RELEASES, ids=lambda path: path.name)
def test_a_saved_snapshot_restores(recording, tmp_path):
    world = World(tmp_path)
    (tmp_path / "config.toml").unlink()
    restored = world.command("restore", str(recording / "snapshot"), "--verify")
    assert restored["events"] > 100
    assert restored["pieces"] > 1
    assert restored["predatesDeletions"] == (recording.name == "v1")
    if any((recording / "snapshot").glob("*.archive.zip")):
        # The saved bundle was exported from the same calls and histories, some already archived.
        world.command("export", str(again := tmp_path / "again.zip"))
        for member in ("log.jsonl", "histories.jsonl"):
            assert lines_of(recording / "bundle.zip", member) <= lines_of(again, member)


def lines_of(bundle, member):
    with zipfile.ZipFile(bundle) as opened:
        lines = opened.read(member).splitlines()
    return {json.dumps(json.loads(line), sort_keys=True) for line in lines}
