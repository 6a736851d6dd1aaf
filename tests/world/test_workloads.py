"""The workload commands on a whole world, through crashes, a kill and a cancellation."""

import json
import signal

import psutil
import pytest

from tests.support.workloads import git, repository, run
from tests.support.world import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "project", {"a": "1\n"})


@pytest.fixture
def plan(tmp_path):
    def write(*stages, verify=()):
        (path := tmp_path / "plan.json").write_text(
            json.dumps({"stages": stages, "verify": verify})
        )
        return path

    return write


def sleeping(seconds):
    listed = psutil.process_iter(["cmdline"])
    return [each for each in listed if each.info["cmdline"] == ["sleep", str(seconds)]]


def test_a_plan_gives_a_patch_for_its_base_and_a_failure_fails_the_command(
    world, project, plan, tmp_path
):
    base = git(project, "rev-parse", "HEAD")
    repository(project, {"later": ""})
    patch = tmp_path / "out.patch"
    running = ("workload", "run", "--repo", project.as_uri(), "--base", base, "--patch", patch)
    done = world.run(*running, plan(run("add", "ls >>a"), verify=["grep -x a a"]))
    assert done.returncode == 0, done.stderr
    assert "add: completed (run" in done.stdout
    assert "passed: grep -x a a" in done.stdout
    git(project, "apply", patch)
    assert (project / "a").read_text() == "1\na\n"

    failed = world.run(*running, plan(run("add", "echo 'State  completed'; exit 7")))
    assert (failed.returncode, patch.read_bytes()) == (1, b"")
    assert "│ State  completed" in failed.stdout
    assert "Stage 'add' failed. It exited with status 7." in failed.stderr
    listed = world.command("workload", "list")["workloads"]
    assert [each["state"] for each in listed] == ["failed", "completed"]
    runs = ("runs", "--kind", "workload", "--state", "failed")
    (failed_run,) = eventually(lambda: world.command(*runs)["runs"], every=1)
    assert failed_run["id"] == f"workload-{listed[0]['id']}"
    assert not any(each["load"]["failedRuns"] for each in world.command("queue", "stats")["queues"])
    logs = world.command("workload", "logs", listed[0]["id"].upper(), "add")["logs"]
    assert logs == [{"stage": "add", "log": "State  completed\n"}]

    world.command("workload", "remove", listed[0]["id"])
    assert len(world.command("workload", "list")["workloads"]) == 1

    patch.write_text("my own work")
    refused = world.run(*running, plan(run("add", "true")))
    assert (refused.returncode, patch.read_text()) == (1, "my own work")
    assert world.process("runner").environ()["HUMAN42_HOME"] == str(world.home)
    assert world.command("workload", "sandboxes", "check") == {"isolation": "bubblewrap"}


def test_its_state_is_true_through_a_crash_a_kill_and_a_cancellation(world, project, plan):
    def state():
        view = world.command("workload", "show", workload)
        return view["state"], [stage["state"] for stage in view["stages"]]

    stages = run("one", "echo 2 >>a"), run("two", "setsid sleep 4242 & sleep 4242", "one")
    workload = world.command("workload", "run", plan(*stages), "--repo", project)["id"]
    eventually(lambda: len(sleeping(4242)) == 2)
    assert state() == ("running", ["completed", "running"])
    assert world.command("workload", "sandboxes", "cleanup")["count"] == 0
    (sandbox,) = world.command("workload", "sandboxes", "list")["sandboxes"]
    assert (sandbox["name"].startswith(workload), sandbox["inUse"]) == (True, True)

    (supervisor := psutil.Process(world.supervisor.pid)).suspend()
    try:
        for name in ("runner", "engine"):
            world.process(name).send_signal(signal.SIGKILL)
        eventually(lambda: not sleeping(4242))
        eventually(lambda: state() == ("pending", ["completed", "pending"]), every=2)
    finally:
        supervisor.resume()
    eventually(lambda: len(sleeping(4242)) == 2)

    world.command("kill")
    eventually(lambda: not sleeping(4242))
    world.command("resume")
    eventually(lambda: len(sleeping(4242)) == 2)

    assert world.command("workload", "cancel", workload)["state"] == "cancelled"
    assert (sleeping(4242), state()) == ([], ("cancelled", ["completed", "cancelled"]))
    assert world.command("workload", "sandboxes", "list")["count"] == 0
    assert list((world.folders.run / "workloads").iterdir()) == []


async def test_the_janitor_reports_a_sandbox_that_does_not_work(world, project, plan, tmp_path):
    (toolchain := tmp_path / "toolchain").mkdir()
    world.stop()
    world.configure(runner__toolchains=json.dumps([str(toolchain)]))
    world.start()
    toolchain.rmdir()
    failed = world.run("workload", "run", plan(run("a", "true")), "--repo", project, "--wait")
    assert "could not make a sandbox. The toolchain" in failed.stderr
    (left := world.folders.run / "workloads" / "of-a-crash").mkdir()
    await world.run_chore("tidy_workloads")
    eventually(lambda: world.events(type="canary.failed"))
    assert not left.exists()
    assert "is not a folder" in world.run("workload", "sandboxes", "check").stderr
