"""An earlier release, installed from this repository's history, and the switch from it."""

import subprocess
import sys
import venv
from pathlib import Path

from tests.support.releases import CHECKOUT
from tests.support.world import HUMAN42


def installed(commit, folder):
    """Returns its command."""
    source, environment = Path(folder, "source"), Path(folder, "venv")
    for command in (
        ["git", "clone", "--quiet", "--no-checkout", CHECKOUT, source],
        ["git", "-C", source, "checkout", "--quiet", commit],
    ):
        subprocess.run(command, check=True)
    venv.create(environment, symlinks=True)
    pip = sys.executable, "-m", "pip", "--python", environment / "bin" / "python"
    pinned = "--constraint", source / "constraints.txt"
    subprocess.run([*pip, "install", "--quiet", *pinned, source], check=True)
    return str(environment / "bin" / "human42")


def upgrade(scene):
    """With no warning, so that the new code takes over ballots, calls and patches in flight."""
    scene.world.kill_everything()
    scene.world.program = HUMAN42
    scene.configure_in_full()
    scene.upgraded = True
    scene.world.start()
