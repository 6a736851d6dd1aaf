import asyncio
import hashlib
import json
import os
import subprocess
import time

import httpx2
import pytest
from kubernetes.aio.config import incluster_config

from substrate.runners.runner import Outcome
from tests.support.brokers import until
from tests.support.compose import CHECKOUT, fetched
from tests.support.kubernetes.cluster import NAMESPACE, shipped
from tests.support.kubernetes.images import BUSYBOX, WITHOUT_GIT
from tests.support.kubernetes.relay import relay_to
from tests.support.kubernetes.servers import API_SERVICE, KUBERNETES, NODE, write_kubeconfig
from tests.support.program_runners import MB, new_name, processes_of, shell

pytestmark = [pytest.mark.slow, pytest.mark.long]
# Runs until the test ends the first `sleep`.
WAIT = "sleep 200 2>&- & wait; "


async def started(runner, script="", **options):
    """The running job, and what lets it go on to its script."""
    job = shell(WAIT + script, **{"name": new_name(), **options})
    earlier = processes_of(job.name)
    running = asyncio.create_task(runner.run(job))

    def sleepers():
        shells = [each for each in processes_of(job.name) if each not in earlier]
        return [child for each in shells for child in each.children() if child.name() == "sleep"]

    await until(sleepers)
    return running, sleepers()[0].terminate


def role_without(resource):
    [role] = shipped("Role")
    return role | {"rules": [rule for rule in role["rules"] if resource not in rule["resources"]]}


def assert_never_started(outcome, cause):
    assert (outcome.fault, outcome.status) == ("no_sandbox", None)
    assert cause in outcome.output


async def test_the_pod_is_confined_and_its_job_holds_no_text(cluster, runner):
    script = "grep -E '^(Cap(Eff|Bnd)|NoNewPrivs|Seccomp):' /proc/self/status; env # hunter2"
    running, go_on = await started(runner, script, name="run-7-build", given="hunter2")
    [job], [pod] = cluster.all("Job"), cluster.all("Pod")
    go_on()
    output = (await running).output
    assert output.split()[:8] == [
        *("CapEff:", "0" * 16, "CapBnd:", "0" * 16, "NoNewPrivs:", "1", "Seccomp:", "2")
    ]
    assert "KUBERNETES" not in output
    assert "hunter2" not in json.dumps([job, pod])
    assert job["metadata"]["name"].startswith("h42-run-7-build-")
    assert (job["spec"]["backoffLimit"], job["spec"]["ttlSecondsAfterFinished"]) == (0, 300)
    assert job["spec"]["activeDeadlineSeconds"] == 300 + 200 + 180
    assert all("emptyDir" in volume for volume in pod["spec"]["volumes"])
    # The namespace admitted that pod, and does refuse one that is not restricted.
    del pod["spec"]["securityContext"]["seccompProfile"]
    with pytest.raises(httpx2.HTTPStatusError) as refused:
        cluster.create({"kind": "Pod", "metadata": {"name": "looser"}, "spec": pod["spec"]})
    assert 'violates PodSecurity \\"restricted' in refused.value.response.text


async def test_a_stage_of_the_largest_size_goes_in_and_comes_out(runner):
    pack = os.urandom(200 * MB)
    script = "sha256sum </tree/pack; head -c 16000000 /tree/pack >artifact"
    limits = {"memory_bytes": 2000 * MB, "disk_bytes": 1000 * MB, "artifact_bytes": 16 * MB}
    outcome = await runner.run(shell(script, {"pack": pack}, **limits))
    assert outcome == Outcome(f"{hashlib.sha256(pack).hexdigest()}  -\n", artifact=pack[: 16 * MB])


async def test_eight_jobs_wait_their_turn_and_have_a_process_limit_each(runners):
    script = "for n in $(seq 15); do sleep 3 & done; wait; cat"
    jobs = [shell(script, given=str(n), processes=20) for n in range(8)]
    runner = runners(user_ids=(20_000, 2_000_000_000))
    assert await asyncio.gather(*map(runner.run, jobs)) == [Outcome(str(n)) for n in range(8)]


async def test_an_image_of_busybox_serves_too(runners):
    runner, files = runners(image=BUSYBOX), {"a/" * 80 + "long": b"made"}
    copying = shell(f"cp /tree/{'a/' * 80}long artifact", files, artifact_bytes=4)
    filling = shell("head -c 2000000 /dev/zero >x", disk_bytes=MB)
    jobs = copying, shell("echo so far; sleep 100", seconds=3), filling
    copied, late, full = await asyncio.gather(*map(runner.run, jobs))
    assert (copied, late) == (Outcome(artifact=b"made"), Outcome("so far\n", "time"))
    assert full.fault == "disk"


async def test_a_runner_in_a_pod_uses_its_service_account(cluster, runners, tmp_path, monkeypatch):
    (token := tmp_path / "token").write_text(cluster.token_of("human42-runner"))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(cluster.authority))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    assert await runners(kubeconfig=None).run(shell("echo ran")) == Outcome("ran\n")


async def test_the_manuals_commands_give_a_runner_its_kubeconfig(cluster, runners, tmp_path):
    blocks = (CHECKOUT / "docs/kubernetes.md").read_text().split("```")
    [commands] = [block.removeprefix("sh") for block in blocks if "kubectl create token" in block]
    environment = {
        "PATH": f"{fetched(KUBERNETES)}:{os.defpath}",
        "HOME": str(tmp_path),
        "KUBECONFIG": str(cluster.folder / "admin.json"),
    }
    applying = f"kubectl apply -f {CHECKOUT}/deploy/kubernetes/runner.yaml"
    subprocess.run(["sh", "-ec", applying + commands], cwd=tmp_path, env=environment, check=True)
    made = tmp_path / "runner.kubeconfig"
    assert made.stat().st_mode & 0o777 == 0o600
    assert cluster.api.headers["Authorization"].split()[1] not in made.read_text()
    assert await runners(kubeconfig=str(made)).run(shell("echo ran")) == Outcome("ran\n")


async def test_the_owner_chooses_the_runtime_and_the_node(cluster, runners, afterwards):
    cluster.create({"kind": "RuntimeClass", "metadata": {"name": "chosen"}, "handler": "runc"})
    afterwards(cluster.delete, "RuntimeClass", "chosen")
    node = {"node_selector": {"kubernetes.io/hostname": "node"}, "tolerations": ["untrusted"]}
    running, go_on = await started(runners(runtime_class="chosen", **node))
    [pod] = cluster.all("Pod")
    go_on()
    assert await running == Outcome()
    assert pod["spec"]["runtimeClassName"] == "chosen"
    assert {"key": "untrusted", "operator": "Exists"} in pod["spec"]["tolerations"]


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"image": "localhost/human42/absent:test"}, 'pulling image "localhost/human42/absent'),
        ({"image": WITHOUT_GIT}, "The image has no git."),
        ({"runtime_class": "absent"}, 'RuntimeClass "absent" not found'),
        ({"node_selector": {"pool": "absent"}, "start_seconds": 8}, "didn't match Pod's node"),
        ({"namespace": "default"}, 'cannot list resource "networkpolicies"'),
    ],
)
async def test_a_job_that_cannot_start_says_why(runners, own, cause):
    assert_never_started(await runners(**own).run(shell("true")), cause)


@pytest.mark.parametrize(
    ("resource", "cause"),
    [("jobs", 'cannot create resource "jobs"'), ("pods/exec", "pods/exec got the status 403")],
)
async def test_a_missing_right_is_named(cluster, runner, afterwards, resource, cause):
    cluster.replace(role_without(resource))
    afterwards(cluster.replace, *shipped("Role"))
    assert_never_started(await runner.run(shell("true")), cause)


async def test_a_full_quota_is_waited_for_and_then_named(cluster, runners, afterwards):
    quota = {"kind": "ResourceQuota", "metadata": {"name": "one"}, "spec": {"hard": {"pods": "1"}}}
    cluster.create(quota)
    afterwards(cluster.delete, "ResourceQuota", "one")
    first, go_on = await started(runners())
    assert_never_started(await runners(start_seconds=5).run(shell("true")), "exceeded quota: one")
    second = asyncio.create_task(runners().run(shell("echo ran")))
    await until(lambda: len(cluster.all("Job")) == 2)
    go_on()
    assert [await first, await second] == [Outcome(), Outcome("ran\n")]


async def test_a_cluster_that_ignores_policies_runs_no_job_without_the_network(cluster, runners):
    cluster.enforce_policies("ignore")
    refused, elsewhere, granted, accepted = await asyncio.gather(
        runners().run(shell("true")),
        runners(probe_address=f"{NODE}:{cluster.port}").run(shell("true")),
        runners().run(shell("true", network=True)),
        runners(probe_network=False).run(shell("true")),
    )
    assert_never_started(refused, f"It reached {API_SERVICE}:443, so the cluster does not enforce")
    assert_never_started(elsewhere, f"It reached {NODE}:{cluster.port}")
    assert granted == accepted == Outcome()


async def test_a_cluster_that_drops_packets_passes_the_probe(cluster, runner):
    cluster.enforce_policies("drop")
    assert await runner.run(shell("true")) == Outcome()


async def test_no_pod_is_made_before_the_policy_that_denies_all(cluster, runner, afterwards):
    cluster.delete("NetworkPolicy", "deny-all")
    afterwards(cluster.create, shipped("NetworkPolicy")[0])
    events = f"/api/v1/namespaces/{NAMESPACE}/events"
    assert_never_started(await runner.run(shell("true", name="unmade")), "no network policy")
    assert "unmade" not in cluster.api.get(events).raise_for_status().text


async def test_broken_streams_and_an_outage_lose_nothing(cluster, runners, tmp_path):
    content, token = os.urandom(12 * MB), cluster.token_of("human42-runner")
    async with relay_to(cluster.port) as relay:
        config = write_kubeconfig(tmp_path / "config", relay.address, cluster.authority, token)
        relay.cut_after_bytes = {"in": 5 * MB, "out": 5 * MB}
        options = {"files": {"a": content}, "artifact_bytes": 12 * MB}
        runner = runners(kubeconfig=str(config))
        running, go_on = await started(runner, "echo once; cp /tree/a artifact", **options)
        relay.down = True
        go_on()
        await asyncio.sleep(3)
        relay.down = False
        assert await running == Outcome("once\n", artifact=content)
        assert relay.cut_after_bytes == {}


async def test_without_the_stream_the_result_is_read_from_the_log(cluster, runners, afterwards):
    runner, content = runners(outage_seconds=10), os.urandom(3_900_000)
    script = "echo said; cp /tree/a artifact; exit 3"
    jobs = [
        await started(runner, script, files={"a": each}, artifact_bytes=16 * MB)
        for each in (content, content * 2)
    ]
    cluster.replace(role_without("pods/exec"))
    afterwards(cluster.replace, *shipped("Role"))
    for _, go_on in jobs:
        go_on()
    small, large = [await running for running, _ in jobs]
    assert (small, small.status) == (Outcome("said\n", "error", artifact=content), 3)
    assert (large.fault, large.artifact, large.output[:5]) == ("artifact", b"", "said\n")
    assert "too large for its log" in large.output


async def test_a_deleted_pod_is_not_taken_for_a_result_or_run_again(cluster, runner):
    running, _ = await started(runner)
    cluster.delete("Pod", cluster.all("Pod")[0]["metadata"]["name"])
    outcome = await running
    assert (outcome.fault, outcome.status) == ("error", None)
    assert "The pod was deleted." in outcome.output


async def test_a_retry_replaces_the_earlier_job_of_its_name(runners):
    earlier, _ = await started(runners(), name=(name := new_name()))
    retry, go_on = await started(runners(), "echo again", name=name)
    assert (await earlier).fault == "error"
    go_on()
    assert await retry == Outcome("again\n")


async def test_jobs_of_live_runners_and_of_other_worlds_are_left_alone(cluster, runners):
    ours, go_on = await started(runners(outage_seconds=9), name="same-name")
    held_at_first = time.monotonic()
    theirs, go_on_there = await started(runners("theirs", outage_seconds=3600), name="same-name")
    for job in cluster.all("Job"):
        if job["spec"]["activeDeadlineSeconds"] > 3600:
            job["metadata"]["annotations"]["human42/held-until"] = "2020-01-01T00:00:00+00:00"
            del job["metadata"]["resourceVersion"]
            cluster.replace(job | {"kind": "Job", "apiVersion": "batch/v1"})
    await asyncio.sleep(held_at_first + 10 - time.monotonic())
    assert [each.in_use for each in await runners("theirs").sandboxes()] == [False]
    assert [each.in_use for each in await runners().sandboxes()] == [True]
    assert await runners().remove_abandoned() == []
    go_on()
    go_on_there()
    assert await ours == await theirs == Outcome()
