"""The product as users install it: outside the checkout, with nothing but what it declares."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.world import World, scripted_config

CHECKOUT = Path(__file__).parents[2]


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.long)])
def test_an_installed_copy_reaches_a_verdict(tmp_path, provider, source):
    venv.create(tmp_path / "venv", with_pip=True)
    programs = tmp_path / "venv" / "bin"
    # Compiling every module of every library would take most of this test's time.
    install = [programs / "pip", "install", "--quiet", "--no-compile"]
    pinned = ["--constraint", CHECKOUT / "constraints.txt"]
    subprocess.run([*install, *pinned, source(tmp_path / "dist")], cwd=tmp_path, check=True)
    world = World(tmp_path / "world", scripted_config(provider), program=str(programs / "human42"))
    # The command runs in this folder, whose names must not be taken for ours.
    for name in ("api", "mind", "workers"):
        (world.home / name).mkdir()
        (world.home / name / "__init__.py").write_text("raise SystemExit('shadowed')")
    with world:
        assert world.command("think", "Put a bench by the pond", "--wait")["status"] == "graduated"
        assert world.process("engine").cmdline()[0].startswith(str(programs))
        assert world.get("/v1/status")["agents"] > 90
    # What only the embedded models use, which this world did not run.
    (installed,) = (tmp_path / "venv").glob("lib/*/site-packages")
    for data in (
        "substrate/encoder/heads.npz",
        "prompts/framings/small",
    ):
        assert (installed / data).exists()
