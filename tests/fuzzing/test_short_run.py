import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzzing.run import TARGETS

ROOT = Path(__file__).parents[2]
# Each part misbehaves in its own way.
BAD_PARSER = """
import os, sys
from pathlib import Path
from tests.fuzzing.harness import Harness

folder = Path(sys.argv[1], "outer", "folder")
folder.mkdir(parents=True)
def read(part, content):
    while part == "hangs":
        pass
    if part == "grows":
        return bool(b"x" * 300 * 2**20)
    if part == "escapes":
        (folder / "../beside").write_text("")
    return {"fine": True}[part]

for part, seconds in (b"fine", 60), (b"hangs", 0.1), (b"grows", 60), (b"escapes", 60), (b"?", 60):
    if not os.fork():
        Harness("bad", read, folder, Path(sys.argv[1], "findings"), seconds).give(part)
        os._exit(0)
    os.wait()
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_parser_gives_a_result_or_a_clear_error(tmp_path):
    run = python("-m", "tests.fuzzing.run", "--short", "--seed=1", f"--findings={tmp_path}")

    assert run.returncode == 0, run.stdout + run.stderr
    results = [json.loads(line) for line in run.stdout.splitlines() if line.startswith("{")]
    assert {r["target"]: r["inputs"] for r in results} == {n: t[1] for n, t in TARGETS.items()}
    assert all(each["accepted"] and each["refused"] for each in results if each["inputs"] > 100)


def test_a_hang_a_blow_up_a_stray_write_and_a_stray_error_are_each_a_fault(tmp_path):
    said = python("-c", BAD_PARSER, tmp_path).stdout.splitlines()

    for line, fault in zip(said, ("too long", "memory", "tried to write", "KeyError"), strict=True):
        assert fault in line
    assert not (tmp_path / "outer" / "beside").exists()
