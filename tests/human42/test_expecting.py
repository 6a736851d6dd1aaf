"""`ask --expect`, as a step of CI runs it."""

import asyncio
import json
import os
import subprocess

import pytest

from tests.support.callers import favouring
from tests.support.provider import Raw, scores
from tests.support.world import World

DIFF = "--- a/pay.py\n+++ b/pay.py\n@@ -1 +1 @@\n-charge(once)\n+charge(twice)\n"
CHECK = ("ask", "Is this safe to merge?", "--context", "-", "--seats", "3")


@pytest.fixture
def ci(api, store):
    world = World(store.folders.home)
    api.publish_address()
    return world


async def test_each_ending_has_its_own_exit_code(api, ci, provider):
    async def run(reply, *arguments):
        provider.script("scores", reply)
        return await api.answered(asyncio.to_thread(ci.run, *CHECK, *arguments, input=DIFF))

    passed = await run(favouring("Yes"), "--expect", "yes")
    assert (passed.returncode, passed.stdout.splitlines()[-1]) == (
        0,
        "The answer is “Yes”, as expected.",
    )
    assert "charge(twice)" in provider.calls[-1].prompt
    assert {call.purpose for call in provider.calls}.isdisjoint({"form", "option"})

    other = await run(favouring("No"), "--expect", "Yes", "--json")
    result = json.loads(other.stdout)["result"]
    assert (other.returncode, result["winner"], result["asExpected"]) == (3, "No", False)

    tied = await run(lambda call: scores(call, lambda option: 2), "--expect", "Yes")
    assert (tied.returncode, "named no winner" in tied.stdout) == (4, True)

    failed = await run(Raw({"error": {"message": "no"}}, 400), "--expect", "Yes")
    assert (failed.returncode, failed.stderr[:6]) == (1, "Error:")

    options = ("--option=Ship", "--option=Ship later", "--option=Stop")
    either = await run(favouring("Ship later"), *options, "--expect=ship", "--expect=ship later")
    assert either.returncode == 0


@pytest.mark.slow
async def test_a_check_whose_reader_has_gone_does_not_pass(api, ci, provider):
    provider.script("scores", favouring("No"))
    reading, writing = os.pipe()
    os.close(reading)
    command = [ci.program, *CHECK, "--expect", "Yes", "--json"]
    with open(writing, "w") as gone:
        given = {"env": ci.environment, "input": DIFF.encode(), "stdout": gone}
        done = await api.answered(asyncio.to_thread(subprocess.run, command, **given))
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("arguments", "piped", "said"),
    [
        (["--expect", "Kafka"], DIFF, "not among the options"),
        (["--option", "Tea", "--option", "Coffee", "--expect", "Yes"], DIFF, "not among"),
        (["--expect", "Yes", "--dry-run"], DIFF, "no answer to expect"),
        (["--expect", ""], DIFF, "not among the options"),
        (["--context", "style.md", "--expect", "Yes"], "\n", "standard input is empty"),
    ],
)
def test_a_check_that_could_not_mean_anything_is_refused_unasked(tmp_path, arguments, piped, said):
    (tmp_path / "style.md").write_text("Charge once.")
    done = World(tmp_path).run(*CHECK, *arguments, input=piped)
    assert (done.returncode, said in done.stderr) == (1, True)
    assert not (tmp_path / "postgres").exists()
