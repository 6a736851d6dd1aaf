import base64
import io
import sys
import tarfile

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from pydantic import ValidationError

from contract.errors import InvalidRequest, Unavailable
from human42.stack.ports import free_port
from substrate.runners.kubernetes import cluster
from substrate.runners.kubernetes.manifest import labels_of
from substrate.runners.kubernetes.policies import require_policies
from substrate.runners.kubernetes.runner import KubernetesRunner
from substrate.runners.kubernetes.transfer import Archive, Result
from substrate.runners.runner import Job
from substrate.settings.kubernetes import Kubernetes
from tests.support.kubernetes.cluster import shipped
from tests.support.kubernetes.servers import write_kubeconfig

JOB = Job(["true"])
LABELS = labels_of(JOB, "world", "attempt")


def runner(**settings):
    return KubernetesRunner(Kubernetes(**{"image": "tools", **settings}), world="ours")


def opening(selector):
    spec = {"podSelector": selector, "policyTypes": ["Egress"], "egress": [{}]}
    return [*shipped("NetworkPolicy"), {"metadata": {"name": "open"}, "spec": spec}]


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


def test_a_missing_image_or_library_is_named(monkeypatch):
    with pytest.raises(InvalidRequest, match=r"Set runner\.kubernetes\.image"):
        runner(image=None)
    monkeypatch.setitem(sys.modules, "kubernetes", None)
    with pytest.raises(InvalidRequest, match=r"pip install 'human42\[kubernetes\]'"):
        runner()


@pytest.mark.parametrize(
    "wrong", [{"namespace": "../x"}, {"user_ids": (0, 9)}, {"probe_address": "mind.test:443"}]
)
def test_a_wrong_setting_is_refused(wrong):
    with pytest.raises(ValidationError, match=next(iter(wrong))):
        Kubernetes(**wrong)


async def test_an_unreachable_cluster_is_named(tmp_path):
    server = f"http://127.0.0.1:{free_port()}"
    cut_off = runner(kubeconfig=str(write_kubeconfig(tmp_path / "config", server, "", "hunter2")))
    outcome = await cut_off.run(JOB)
    assert outcome.fault == "no_sandbox"
    assert f"The cluster at {server} cannot be reached" in outcome.output
    with pytest.raises(Unavailable, match="cannot be reached"):
        await cut_off.remove_abandoned()


async def test_a_token_that_changes_while_a_job_runs_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_TOKEN_SECONDS", -1)
    heard, token = [], tmp_path / "token"

    async def answer(request):
        heard.append(request.headers["Authorization"])
        token.write_text("second")
        return web.json_response({"items": []})

    async with RawTestServer(answer) as server:
        path = write_kubeconfig(tmp_path / "config", str(server.make_url("")), "", str(token))
        path.write_text(path.read_text().replace('"token":', '"tokenFile":'))
        token.write_text("first")
        async with cluster.connected(Kubernetes(kubeconfig=str(path))) as connection:
            assert await connection.find("jobs") == await connection.find("jobs") == []
    assert heard == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize("content", [None, "", "users: [{token: hunter2 :: {", "[hunter2]"])
async def test_an_unreadable_kubeconfig_is_named_but_not_quoted(tmp_path, content):
    path = tmp_path / "config"
    if content is not None:
        path.write_text(content)
    outcome = await runner(kubeconfig=str(path)).run(JOB)
    assert outcome.fault == "no_sandbox"
    assert f"cannot be read from {path}" in outcome.output
    assert "hunter2" not in outcome.output


async def test_the_users_own_kubeconfig_is_never_taken_unasked(monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert "no kubeconfig is set" in (await runner().run(JOB)).output


@pytest.mark.parametrize(
    "selector",
    [
        {},
        {"matchLabels": {"human42/network": "denied"}},
        {"matchLabels": {"job-name": "any"}},
        expression("human42/network", "NotIn", "granted"),
        expression("human42/world", "Exists"),
    ],
)
def test_a_policy_that_may_open_the_network_stops_only_jobs_without_it(selector):
    with pytest.raises(Unavailable, match="policy open would open the network"):
        require_policies(opening(selector), LABELS, network=False)
    require_policies(opening(selector), LABELS, network=True)


@pytest.mark.parametrize(
    "selector",
    [expression("human42/network", "In", "granted"), expression("human42/world", "DoesNotExist")],
)
def test_a_policy_for_other_pods_does_no_harm(selector):
    require_policies(opening(selector), LABELS, network=False)


def test_a_files_name_cannot_lead_out_of_the_tree():
    names = "a/../b", "../control/start", "/control/start", "", "../tree2"
    archive = b"".join(Archive(Job(["true"], dict.fromkeys(names, b"x"))))
    with tarfile.open(fileobj=io.BytesIO(archive)) as read:
        assert read.getnames() == ["tree/b", "control/command", "control/given"]


def test_a_log_that_is_unfinished_or_rotated_gives_no_result():
    log = base64.encodebytes(b"0 0 4 200\nsaid" + b"x" * 200) + b".\n"
    assert Result.from_log(log) == Result(False, False, b"said", 200, b"x" * 200)
    assert Result.from_log(log[:-2]) is None
    assert Result.from_log(log.partition(b"\n")[2]) is None
