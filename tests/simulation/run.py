"""Runs simulated worlds, each from a seed of its own: `make simulate`."""

import argparse
import secrets
import tempfile
from collections import Counter
from pathlib import Path

from tests.simulation.world import simulate
from tests.support.store import postgres_server

STEPS = 6500


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, help="the first seed; by default a random one")
    parser.add_argument("--worlds", type=int, help="how many; by default 100, or 1 with --seed")
    parser.add_argument("--steps", type=int, default=STEPS, help="the steps of each, with faults")
    given = parser.parse_args()
    first = secrets.randbelow(10**9) if given.seed is None else given.seed
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder, postgres_server(Path(folder)) as server_url:
        for seed in range(first, first + (given.worlds or (100 if given.seed is None else 1))):
            with tempfile.TemporaryDirectory() as home:
                outcome = simulate(server_url, Path(home), seed, given.steps)
            counts += outcome.counts
            print(
                f"Seed {seed}: {outcome.counts['steps']:,} steps, head {outcome.head}", flush=True
            )
    for name, number in sorted(counts.items()):
        print(f"{number:>12,} {name}")


if __name__ == "__main__":
    main()
