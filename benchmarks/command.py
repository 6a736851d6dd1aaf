"""How long the command takes, against starting Python and importing Typer."""

import subprocess
import sys
import time
from pathlib import Path
from typing import Final

from benchmarks.report import figure, ratio
from tests.support.provider import Provider
from tests.support.world import HUMAN42, World, scripted_config

_ROUNDS: Final = 21
_BASELINE: Final = "Python and Typer"
_COMMANDS: Final = {
    _BASELINE: [sys.executable, "-c", "import typer"],
    "human42 --help": [HUMAN42, "--help"],
    "human42 status": [HUMAN42, "status"],
    "human42 status --json": [HUMAN42, "status", "--json"],
}


async def command(home: Path) -> None:
    provider = Provider()
    took_ms: dict[str, list[float]] = {name: [] for name in _COMMANDS}
    world = World(home, scripted_config(provider))
    # An installed copy is compiled, as Typer is.
    world.environment.pop("PYTHONDONTWRITEBYTECODE", None)
    try:
        with world:
            world.ended(world.send("Put a bench by the pond"))
            for _ in range(1 + _ROUNDS):
                for name, words in _COMMANDS.items():
                    began = time.perf_counter()
                    subprocess.run(words, env=world.environment, capture_output=True, check=True)
                    took_ms[name].append(1000 * (time.perf_counter() - began))
    finally:
        provider.stop()
    for name, (_warming_up, *times) in took_ms.items():
        figure(name, times, " ms")
        if name != _BASELINE:
            ratio(f"  against {_BASELINE}", times, took_ms[_BASELINE][1:], 3)
