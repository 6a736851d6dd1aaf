"""Plans of commands, from the request to the patch."""

import hashlib
import os

import pytest

from domains.workloads import queries
from tests.support.workloads import git, repository, run


def states(view):
    return {stage["id"]: stage["state"] for stage in view["stages"]}


def fingerprint(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        path: (path.stat().st_mtime_ns, hashlib.sha256(path.read_bytes()).digest())
        for path in files
    }


async def test_each_stage_runs_on_the_changes_of_those_that_it_needs(shop, project, store):
    (project / "uncommitted").write_text("mine")
    before = fingerprint(project)
    view = await shop.run(
        project,
        [
            run("last", "cat $HUMAN42_OUTPUTS/left >heard; head -n 3 notes.txt", "left", "right"),
            run("first", "sed -i 's/^line 1$/one/' notes.txt; git rev-parse HEAD; ls"),
            run("left", "sed -i 's/^one$/uno/' notes.txt; echo from the left", "first"),
            run("right", "sed -i 's/^line 3$/three/' notes.txt; head -n 1 notes.txt", "first"),
            run("apart", "head -n 1 notes.txt; mkdir build; echo made >build/thing"),
        ],
        [
            "mkdir build && cp heard build/ && echo spoilt >notes.txt",
            "grep left build/heard && ! grep spoilt notes.txt",
        ],
    )
    assert (view["state"], view["files"]) == ("completed", ["heard", "notes.txt"]), view
    assert view["base"] == git(project, "rev-parse", "HEAD")
    assert [(each["passed"], each["log"]) for each in view["verifications"]] == [
        (True, ""),
        (True, "from the left"),
    ]
    logs = await shop.logs(view)
    assert logs["first"].split() == [view["base"], "notes.txt", "sum.sh"]
    assert (logs["right"], logs["apart"]) == ("one\n", "line 1\n")
    assert logs["last"] == "uno\nline 2\nthree\n"
    assert fingerprint(project) == before

    await shop.apply(view, project)
    assert (project / "notes.txt").read_text().startswith("uno\nline 2\nthree\nline 4\n")
    assert (await store.sql("SELECT count(*) FROM job_blobs"))[0][0] == 0
    assert shop.sandboxes == list((store.folders.run / "workloads").iterdir()) == []
    history = await shop.temporal.get_workflow_handle(f"workload-{view['id']}").fetch_history()
    stored = b"".join(event.SerializeToString() for event in history.events)
    assert not [word for word in (b"notes.txt", b"from the left", b"apart") if word in stored]


async def test_a_failed_stage_stops_only_what_needs_it_and_a_clash_is_named(shop, project):
    view = await shop.run(
        project,
        [
            run("broken", "echo changed >notes.txt; printf '\\033[31mno\\0 luck\\n' >&2; exit 3"),
            run("after", "true", "broken"),
            run("later", "true", "after"),
            run("base", "echo 0 >count"),
            run("a", "echo 1 >count", "base"),
            run("b", "echo 2 >count", "base"),
            run("join", "true", "a", "b"),
        ],
        ["true"],
    )
    assert states(view) == dict.fromkeys(("base", "a", "b"), "completed") | {
        "broken": "failed",
        "after": "cancelled",
        "later": "cancelled",
        "join": "failed",
    }
    assert (view["state"], view["hasPatch"], view["verifications"]) == ("failed", False, [])
    assert view["failure"] == "Stage 'broken' failed. It exited with status 3."
    assert (await shop.logs(view))["broken"] == "no luck\n"
    for stage, line in (("broken", b"+changed"), ("a", b"+1")):
        assert line in (await shop.ask(queries.read_stage_patch, view["id"], stage)).splitlines()
    clash = "The stages 'a' and 'b' clash: they change count in different ways"
    assert view["stages"][-1]["failure"].startswith(clash)

    unjoined = await shop.run(project, [run("a", "rm sum.sh"), run("b", "echo >>sum.sh")])
    assert unjoined["failure"].startswith("The stages 'a' and 'b' clash: they change sum.sh")


@pytest.mark.slow
async def test_a_failed_verification_fails_the_workload_and_keeps_its_patch(shop, project):
    commands = ["echo wrong; exit 1", "sleep 600", "sleep 600 & echo right"]
    view = await shop.run(project, [run("a", "touch new")], commands, seconds=3)
    assert (view["state"], view["failure"]) == ("failed", "2 of 3 verifications failed.")
    results = [(each["status"], each["log"]) for each in view["verifications"]]
    assert (results, view["files"]) == ([(1, "wrong"), (124, ""), (0, "right")], ["new"])


@pytest.mark.slow
async def test_every_kind_of_change_comes_back_exactly(shop, tmp_path):
    files = {
        "dos.txt": b"a\r\nb\r\n",
        "old": "moved\n",
        "latin": b"caf\xe9\n",
        "same.txt": b"x\r\n",
    }
    project = repository(tmp_path / "project", files)
    repository(project, {".gitattributes": "*.txt text eol=lf\n"})
    changes = """
        head -c 1200000 /dev/urandom >random.bin; sha256sum random.bin; mv old 'new name "é"'
        printf 'th\\351\\n' >>latin; ln -s /etc/passwd link; printf 'true' >go; chmod +x go
        git add -A; git commit -qm own; mkdir __pycache__; touch __pycache__/x.pyc
        sleep 600 & rm -rf .git
    """
    view = await shop.run(project, [run("a", changes), run("b", "./go", "a")])
    assert view["files"] == ["go", "latin", "link", 'new name "é"', "old", "random.bin"], view
    await shop.apply(view, project)
    digest = hashlib.sha256((project / "random.bin").read_bytes()).hexdigest()
    assert (await shop.logs(view))["a"].startswith(digest)
    assert (project / "latin").read_bytes() == b"caf\xe9\nth\xe9\n"
    assert os.readlink(project / "link") == "/etc/passwd"
    assert os.access(project / "go", os.X_OK)


@pytest.mark.slow
async def test_a_stage_is_stopped_at_each_limit_and_reaches_nothing_of_the_world(
    open_shop, project, store
):
    shop = await open_shop(workloads={"disk_mb": 60, "memory_mb": 200})
    view = await shop.run(
        project,
        [
            run("flood", "echo first; yes | head -c 20000000; echo last"),
            run("disk", "cat /dev/zero >/tmp/big"),
            run("memory", "tail /dev/zero"),
            run("changes", "head -c 17000000 /dev/urandom >big"),
            run("world", f"ls {store.folders.home} || ls {project} || human42 workload list"),
        ],
    )
    failures = {stage["id"]: stage.get("failure", "") for stage in view["stages"]}
    assert (failures["flood"], "60 MB" in failures["disk"]) == ("", True)
    assert ("200 MB" in failures["memory"], "over 16 MB" in failures["changes"]) == (True, True)
    assert failures["world"].startswith("It exited with status")
    flood = (await shop.logs(view))["flood"]
    assert (flood[:6], flood[-5:], len(flood) <= 65_536) == ("first\n", "last\n", True)
    slow = await shop.run(project, [run("slow", "echo begun; sleep 600")], seconds=2)
    assert "stopped after 2 seconds" in slow["failure"]
    assert await shop.logs(slow) == {"slow": "begun\n"}


@pytest.mark.slow
async def test_no_change_is_lost_in_silence_and_no_verification_forges_another(shop, project):
    repository(project, {"node_modules/kept": ""})
    stages = [run("a", "echo 1 >flag"), run("b", "echo 1 >flag"), run("c", "rm flag", "a")]
    view = await shop.run(
        project, [*stages, run("d", "touch node_modules/new")], ["false", "echo 0 >../results/00"]
    )
    assert (view["state"], view["files"]) == ("failed", ["flag", "node_modules/new"])
    nested = (
        "git init -q sub; cd sub; git -c user.name=a -c user.email=a commit -qm a --allow-empty"
    )
    view = await shop.run(project, [run("a", nested)])
    assert (view["state"], "a .git of its own" in (await shop.logs(view))["a"]) == ("failed", True)
