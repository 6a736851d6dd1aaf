from datetime import timedelta

import pytest
from temporalio.common import Priority

from contract.errors import InvalidRequest
from contract.queues import RunFailure
from contract.wording import queue_wording
from domains.queues import runs
from domains.queues.observer import snapshot_of
from domains.queues.runs import RunReader, filters_of
from domains.queues.stats import read_queue_stats
from domains.world.queries import open_incidents
from domains.world.service import pause
from domains.world.temporal_links import TemporalLinks
from mind.observing import symptoms_in
from tests.support.queues import empty_namespace, errands, fetching, once, start_errand

LINKS = TemporalLinks("http://ui.test/temporal", "my world")
SHUT = RunFailure(kind="Shut", message="The shop is shut.")


@pytest.fixture
async def client(temporal):
    return await empty_namespace(temporal)


async def by_id(reader, kind=None, state=None):
    return {run.id: run for run in (await reader.list_runs(kind, state, 50)).runs}


@pytest.mark.slow
async def test_each_queue_shows_its_backlog_workers_holds_and_failures(client, store):
    async def read():
        stats = await read_queue_stats(client, store.owner, LINKS)
        return stats, {queue.name: queue for queue in stats.queues}

    def has_settled(found):
        engine, broker, _, runner, _ = (queue.load for queue in found[0].queues)
        counts = (runner.backlog, runner.queued, broker.failing, broker.running, engine.failed_runs)
        return counts == (3, 3, 1, 1, 1) and runner.oldest_seconds >= 2

    async with errands(client), fetching(client, "broker"):
        for name, key in (("a", 2), ("b", 4), ("c", 4)):
            await start_errand(client, name, "hang@runner", priority=Priority(key))
        for how in ("fail", "hang", "give up"):
            await start_errand(client, how, f"{how}@broker")
        stats, queues = await once(read, has_settled)
        await pause(store.owner, "runner", timedelta(hours=1))
        held_stats, held = await read()
    runner, broker = queues["runner"], queues["broker"]
    assert (runner.load.pollers, runner.backlog_by_priority) == (0, {2: 1, 4: 2})
    assert runner.load.added_per_minute > runner.load.taken_per_minute == 0
    assert (broker.load.pollers, broker.load.taken_per_minute > 0) == (1, True)
    assert [(f.run, f.step, f.failure) for f in broker.failures] == [("fail", "fetch", SHUT)]
    assert [(f.run, f.failure) for f in queues["engine"].failures] == [("give up", SHUT)]
    assert runner.url == "http://ui.test/temporal/namespaces/my%20world/task-queues/runner"
    assert symptoms_in(snapshot_of(stats)) == {"broker": "failing", "runner": "no_worker"}
    assert [name for name, queue in held.items() if queue.holds] == ["runner"]
    assert "runner" not in symptoms_in(snapshot_of(held_stats))


@pytest.mark.slow
async def test_a_run_of_any_type_says_what_it_waits_for_or_failed_at(client, store):
    await pause(store.owner, "broker-intake", timedelta(hours=1))
    async with store.owner.autocommit() as connection:
        reader = RunReader(client, await open_incidents(connection), LINKS)
    ended = {"give up@broker": "failed", "nothing": "completed", "late": "timed_out"}
    stuck = {"fail@broker", "hang@broker-intake", "bug"}
    waiting = {"hang@runner", "hang@broker", "sleep"}

    def has_settled(found):
        return (
            {name: run.state for name, run in found.items() if run.closed_at} == ended
            and {name for name, run in found.items() if run.stuck} >= stuck
            and found["hang@broker"].waits[0].state == "running"
            and found["sleep"].details
        )

    async with errands(client), fetching(client, "broker"):
        for what in (*waiting, *stuck, "give up@broker", "nothing"):
            await start_errand(client, what, what)
        await start_errand(client, "late", "sleep", run_timeout=timedelta(seconds=1))
        found = await once(lambda: by_id(reader), has_settled)
        assert stuck <= (await by_id(reader, state="stuck")).keys() <= stuck | {"hang@runner"}

    def told(name):
        return queue_wording.wait(*found[name].waits)

    assert told("fail@broker").startswith("Step fetch is failing on broker, at attempt ")
    assert told("fail@broker").endswith("Last failure: Shut: The shop is shut.")
    assert told("hang@broker-intake") == "Step fetch is held on broker-intake."
    assert told("hang@runner").endswith("for a worker of runner.")
    assert told("bug").startswith("Its workflow code is failing on engine")
    assert found["bug"].waits[0].failure.kind == "KeyError"
    assert found["sleep"].details == "Waiting for the [2Jpost."
    assert (found["give up@broker"].failure, found["late"].failure.kind) == (SHUT, "run timeout")
    assert found["give up@broker"].url.endswith(
        f"/workflows/give%20up%40broker/{found['give up@broker'].run_id}/history"
    )
    for name, state in ended.items():
        assert list(await by_id(reader, "errand", state)) == [name]
    for state in ("cancelled", "terminated", "continued"):
        assert await by_id(reader, state=state) == {}
    assert await by_id(reader, "tick") == {}
    # With no worker left to ask, the list still comes.
    assert (await by_id(reader, "Errand", "running"))["sleep"].details is None
    first = await reader.list_runs(None, "completed", 1), await reader.list_runs(None, None, 1)
    assert [(len(each.runs), each.more) for each in first] == [(1, False), (1, True)]


async def test_a_flood_of_one_kind_hides_no_other_and_is_said_to_be_cut_short(client, monkeypatch):
    monkeypatch.setattr(runs, "EXAMINED_MAX", 3)
    for number in range(5):
        await client.start_workflow("Flood", id=f"flood-{number}", task_queue="engine")
    await client.start_workflow("Workload", id="workload-1", task_queue="engine")
    examined, _ = await once(RunReader(client).open_runs, lambda found: found[1] == 3)
    assert [run.id for run in examined] == ["flood-0", "workload-1", "flood-1"]
    assert {(w.step, w.queue, w.state) for run in examined for w in run.waits} == {
        (None, "engine", "queued")
    }


@pytest.mark.parametrize(
    ("kind", "state", "cause"),
    [("x') OR ('a'='a", None, "not a kind"), ("", None, "not a kind"), (None, "faild", "'failed'")],
)
def test_a_bad_filter_is_refused_by_name(kind, state, cause):
    with pytest.raises(InvalidRequest, match=cause):
        filters_of(kind, state)
