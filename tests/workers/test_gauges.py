"""The gauges say what the world holds, once however many apis there are, and never go stale."""

import asyncio
import json
import re
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import httpx2
import pytest
import yaml

from api.world import World
from contract.events import IncidentOpened, ModelLost
from domains.operations.gauges import read_gauges
from domains.operations.recovery import note_copy
from substrate.db.log import appending, now
from substrate.settings.schema import Telemetry
from substrate.telemetry import otlp, recording
from substrate.telemetry.gauges import GAUGES, Gauge, Reading
from tests.support.brokers import PAID, moderate, until
from tests.support.collector import Collector
from tests.support.store import scripted_settings
from workers.gauges import gauge_loops
from workers.loops import looping

FOLDER = Path(__file__).parents[2] / "deploy" / "monitoring"


async def gauges(store):
    async with store.api.snapshot() as connection:
        found = await read_gauges(connection, store.folders)
    return {(gauge.removeprefix("human42."), *facts.values()): n for gauge, n, facts in found}


async def test_they_follow_the_world_under_labels_that_do_not_change(store, make_broker, clock):
    broker = await make_broker(**PAID)
    before = await gauges(store)
    assert {f"human42.{name}" for name, *_ in before} == {
        name for name in get_args(Gauge) if GAUGES[name][0] == "world"
    }
    assert before["process.present", "broker"] == before["can_think",] == 0

    await store.wake()
    await moderate(broker)
    await store.submit("Plant a park")
    clock.advance(seconds=60)
    await store.submit("Plant another")
    await store.pool("Dig a pond")
    async with appending(store.broker) as log:
        await note_copy(log.connection, "local", 1)
        await log.append(ModelLost(model="scripted/script-1", reason="unreachable"))
        await log.append(IncidentOpened(kind="stall", subject="1", since=now()))
    clock.advance(seconds=30)

    after = await gauges(store)
    assert after.keys() == before.keys()
    expected = {
        ("backlog", "moderating"): 2,
        ("backlog.age", "moderating"): 90,
        ("backlog", "pooled"): 1,
        ("backlog", "decision"): 0,
        ("budget.spent", "month"): 120_000,
        ("budget.spent", "intake"): 120_000,
        ("budget.cap", "month"): 10**11,
        ("model.set_aside", "scripted/script-1"): 1,
        ("incidents.open", "stall"): 1,
        ("incidents.open", "paused"): 0,
        ("process.present", "broker"): 1,
        ("hibernating",): 0,
        ("snapshot.age", "local"): 30,
    }
    assert {key: after[key] for key in expected} == expected


async def test_a_mind_that_can_afford_no_committee_is_hibernating(store, make_broker):
    await make_broker(**PAID | {"budget": {"monthly_usd": "0.01"}})
    assert (await gauges(store))["hibernating",] == 1


async def test_a_private_decision_is_counted(api):
    async with httpx2.AsyncClient(trust_env=False) as client:
        owner = {"Authorization": f"Bearer {api.token}"}
        await client.post(f"{api.url}/v1/decisions", json={"question": "Go?"}, headers=owner)
    assert (await gauges(api.room.store))["backlog", "decision"] == 1


async def test_one_api_reports_the_world_and_another_takes_over(store, monkeypatch):
    await store.found()
    reporters, looks = [], []

    def report(scope, readings):
        (reporters if scope == "world" and readings else looks).append(asyncio.current_task())

    monkeypatch.setattr(recording, "_sink", SimpleNamespace(report=report))
    settings = scripted_settings(telemetry={"export_seconds": 0.1})
    loops = gauge_loops(World.of(store.api, store.owner, settings, store.folders))
    first = looping(*loops)
    await first.__aenter__()
    await until(lambda: reporters)
    async with looping(*loops):
        await until(lambda: len(reporters) >= 4)
        assert len(set(reporters)) == 1
        await first.__aexit__(None, None, None)
        await until(lambda: len(set(reporters)) == 2)


@pytest.mark.parametrize(("exports_later", "sent"), [(2, {"human42.tick"}), (4, set())])
def test_a_reading_is_sent_only_while_it_is_fresh(monkeypatch, exports_later, sent):
    monkeypatch.setattr(otlp, "time", time := SimpleNamespace(monotonic=lambda: 0))
    with Collector() as collector:
        settings = Telemetry(otlp_url=collector.url, export_seconds=3600)
        monkeypatch.setattr(otlp, "_TIMEOUT_SECONDS", 60)
        with closing(otlp.OtlpSink(settings, "api")) as sink:
            sink.report("world", [Reading("human42.tick", 7)])
            time.monotonic = lambda: 3600 * exports_later
        assert collector.metrics == sent
        assert b"service.instance.id" not in b"".join(collector.raw)


def test_the_rules_and_the_dashboard_ask_only_for_what_is_exported():
    suffixes = {"s": "_seconds", "By": "_bytes"}
    exported = {name + suffixes.get(unit, "") for name, (_, unit) in GAUGES.items()}
    exported |= {
        name + ending
        for name in get_args(recording.Metric)
        for ending in ("_seconds_count", "_seconds_bucket", "_total")
    }
    rules = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
    panels = json.loads((FOLDER / "dashboard.json").read_text())["panels"]
    queries = [*rules, *(target for panel in panels for target in panel.get("targets", ()))]
    names = r"\b(?:human42_(?!world)|http_server|gen_ai_client)\w+"
    asked = {name for query in queries for name in re.findall(names, query["expr"])}
    assert {name.replace(".", "_") for name in exported} >= asked >= {"human42_tick"}
    tested = (FOLDER / "alerts.test.yml").read_text()
    assert all(rule["annotations"]["remedy"] and rule["alert"] in tested for rule in rules)
