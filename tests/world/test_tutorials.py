"""The tutorials' commands work as they are written. The model is a scripted one."""

import os
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

TUTORIALS = sorted((Path(__file__).parents[2] / "docs" / "tutorials").glob("*.md"))


@pytest.mark.parametrize("tutorial", TUTORIALS, ids=lambda path: path.stem)
def test_each_command_succeeds(world, tutorial, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", tutorial.read_text(), re.DOTALL)
    assert len(blocks) >= 3
    path = os.pathsep.join([str(Path(world.program).parent), os.environ["PATH"]])
    latest_id = None
    for block in blocks:
        done = subprocess.run(
            ["bash", "-e", "-c", re.sub(r"\bID\b", str(latest_id), block)],
            env=world.environment | {"PATH": path},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, block + done.stdout + done.stderr
        latest_id = latest_id or next(iter(re.findall(r"/[dt]/(\w+)", done.stdout)), None)
