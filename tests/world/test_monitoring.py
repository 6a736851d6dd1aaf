"""The dashboard and the alert rules, in a real Prometheus that a running world feeds.

Debian builds Prometheus without its OTLP receiver, so VictoriaMetrics takes the metrics in and
gives them their Prometheus names, and Prometheus collects them from there.
"""

import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest
import yaml
from websockets.sync.client import connect

from human42.stack.ports import free_port
from tests.support.fleet import Fleet
from tests.support.servers import program, serving
from tests.support.store import empty_database
from tests.support.world import eventually

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.timeout(1200)]

FOLDER = Path(__file__).parents[2] / "deploy" / "monitoring"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((FOLDER / "dashboard.json").read_text())["panels"]
NAMES = ("api-1", "api-2", "engine-1", "broker-1")


@pytest.fixture
def receiver(tmp_path):
    command = [program("victoria-metrics"), f"-httpListenAddr=127.0.0.1:{(port := free_port())}"]
    command += [f"-storageDataPath={tmp_path}/received", "-opentelemetry.usePrometheusNaming"]
    with serving(command, port, tmp_path / "receiver.log"):
        yield f"127.0.0.1:{port}"


@pytest.fixture
def query(receiver, tmp_path):
    scrape = {
        "job_name": "received",
        "metrics_path": "/federate",
        "params": {"match[]": ['{human42_world!=""}']},
        "honor_labels": True,
        "static_configs": [{"targets": [receiver]}],
    }
    settings = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [str(FOLDER / "alerts.yml")],
        "scrape_configs": [scrape],
    }
    (config := tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
    command = [program("prometheus"), f"--web.listen-address=127.0.0.1:{(port := free_port())}"]
    command += [f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/series"]

    def ask(expression):
        answer = client.get("/api/v1/query", params={"query": expression})
        assert answer.status_code != 400, answer.text
        found = answer.raise_for_status().json()["data"]["result"]
        return [float(each["value"][1]) for each in found if each["value"][1] != "NaN"]

    with (
        serving(command, port, tmp_path / "prometheus.log"),
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):
        yield ask


@pytest.fixture
async def world(tmp_path, provider, temporal, postgres, receiver):
    settings = {
        "database_url": await empty_database(postgres),
        "committee__seats": 3,
        "telemetry__otlp_url": f"http://{receiver}/opentelemetry",
        "telemetry__export_seconds": 2,
        "telemetry__traced_share": 0,
        "telemetry__world": "garden",
    }
    with Fleet(tmp_path / "world", provider, temporal, NAMES, **settings) as running:
        yield running


def test_each_rule_fires_when_it_should_and_only_then():
    command = [program("promtool"), "test", "rules", FOLDER / "alerts.test.yml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_query_has_data_and_real_faults_raise_their_alerts(query, world, provider):
    def comes(expression, *values):
        try:
            eventually(lambda: (found := query(expression)) and (not values or found == [*values]))
        except AssertionError:
            pytest.fail(f"{expression} gives {query(expression)}")

    # Twice, since a rate needs a series that was there before.
    for number in (1, 2):
        world.ended(world.send(f"Plant park {number}"), 400)
        comes("sum(human42_workflow_duration_seconds_count{temporal_workflow_type='Tick'})")
    for target in (target for panel in PANELS for target in panel.get("targets", ())):
        comes(target["expr"].replace("$world", "garden").replace("$__rate_interval", "10m"))
    for name, matchers in re.findall(r"\b((?:human42|http)_\w+)(?:\{([^}]*)\})?", expressions()):
        labels = re.findall(r"(\w+)(?:=|!=|=~)\"", matchers)
        comes(name + "{" + ", ".join(f'{label}!=""' for label in labels) + "}")

    status = world.get("/v1/status")
    assert status["budget"]["spentMicros"] > 0
    comes('human42_budget_spent{cap="month"}', status["budget"]["spentMicros"])
    comes("sum(human42_model_cost_total)", status["budget"]["spentMicros"])
    with ExitStack() as sockets:
        for port in world.ports.values():
            sockets.enter_context(connect(f"ws://127.0.0.1:{port}/v1/live", proxy=None))
        comes("human42_observers", 1, 1)
    assert query("ALERTS{severity='page', alertname!='Human42NotReporting'}") == []

    # Each api is stopped in turn, so the one that reports is among them.
    alerted = "ALERTS{{alertname='Human42{}', human42_world='garden'}}".format
    world.stop_some("api-1")
    world.start_some("api-1")
    world.stop_some("api-2")
    provider.stop()
    world.send("Plant a park that no model can read")
    comes(alerted("ModelSetAside"), 1)
    comes(alerted("NoModel"), 1)
    comes('human42_backlog{stage="moderating"}', 1)
    world.stop_some("broker-1")
    comes(alerted("ProcessDown"), 1)
    comes("count(count_over_time(human42_tick[1h]))", 1)
    provider.start()


def expressions():
    """Without the names of labels, which begin as those of metrics do."""
    return re.sub(r"\(human42_world\)", "", " ".join(rule["expr"] for rule in RULES))
