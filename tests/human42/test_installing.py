"""The product as users install it: outside the checkout, with nothing but what it declares."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from human42.stack.programs import Program
from tests.support.compose import fetched
from tests.support.world import World, scripted_config

CHECKOUT = Path(__file__).parents[2]
OLDEST, NEWEST = "3.11.17", "3.14.8"


def wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{CHECKOUT.as_uri()}"


def python(version):
    if version is None:
        return sys.executable
    # A build whose name ends in `t` is free-threaded.
    build = "*_cpython" if version == OLDEST else "*_cp" + "".join(version.split(".")[:2])
    return fetched(Program("Python", "python", version, build)) / "python"


def test_the_metadata_names_the_pythons_that_are_tried_here():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    oldest, newest = (int(version.split(".")[1]) for version in (OLDEST, NEWEST))
    assert project["requires-python"] == f">=3.{oldest},<3.{newest + 1}"


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("source", "version"),
    [
        pytest.param(wheel, None, id="wheel-this"),
        *(
            pytest.param(source, version, marks=pytest.mark.long)
            for source in (wheel, git_url)
            for version in (OLDEST, NEWEST)
        ),
    ],
)
def test_an_installed_copy_reaches_a_verdict(tmp_path, provider, source, version):
    subprocess.run([python(version), "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv" / "bin"
    # Compiling every module of every library would take most of this test's time.
    install = [programs / "pip", "install", "--quiet", "--no-compile"]
    # The manual's command for a git address takes the newest of each library that is allowed.
    pinned = ["--constraint", CHECKOUT / "constraints.txt"] if source is wheel else []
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
        assert "no sandbox" not in world.printed or sys.platform != "linux"
        if version:
            assert world.command("ask", "Where to?", "--seats", "3")["status"] == "decided"
            assert world.command("snapshot")["events"] > 0
            world.command("doctor")
        assert world.command("logs", "--level", "error", "--process", "api")["lines"] == []
    # What only the embedded models use, which this world did not run.
    (installed,) = {each.resolve() for each in (tmp_path / "venv").glob("lib/*/site-packages")}
    for data in (
        "substrate/encoder/heads.npz",
        "prompts/framings/small",
    ):
        assert (installed / data).exists()
    # Each of these loads a library that was compiled for this Python.
    loading = "import onnxruntime, pypdfium2, tokenizers, xllamacpp"
    subprocess.run([programs / "python", "-c", loading], cwd=tmp_path, check=True)
