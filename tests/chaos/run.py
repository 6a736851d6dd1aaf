"""Breaks a busy world again and again, then audits it: `make chaos ARGS="--seed 7"`.

The seed fixes the faults, their order and their lengths, but not where in the work each one lands.
"""

import argparse
import asyncio
import itertools
import random
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.chaos import traffic
from tests.chaos.audit import audit, settle
from tests.chaos.faults import catalogue, small_disk
from tests.chaos.scene import make_scene
from tests.chaos.workloads import builder
from tests.support.chat.worlds import stand_ins, until_answering
from tests.support.identity import IdentityProvider
from tests.support.stripe import Stripe
from tests.support.world import eventually

_BRIEF_SECONDS = 4
# Outlasts the timeouts of a call, a runner, a heartbeat and an idle transaction.
_LONG_SECONDS = 35
_OVERLAP_CHANCE = 0.25
_RECOVERY_SECONDS = 180
_LONG_RUN_FAULTS = 50


def run(home, seed, count, only=None):
    chance = random.Random(seed)
    with (
        small_disk(home) as own_disk,
        Stripe() as stripe,
        IdentityProvider() as idp,
        stand_ins() as platforms,
    ):
        if not own_disk:
            print("The disk is not filled, since only root may mount a small one.")
        scene = make_scene(home, count, stripe, idp, platforms)
        faults = catalogue(own_disk=own_disk)
        faults = {name: faults[name] for name in only or faults if name in faults}
        # Shuffled rounds, so that a short run repeats no fault and a long one misses none.
        rounds = (chance.sample(sorted(faults), len(faults)) for _ in itertools.count())
        names = itertools.islice(itertools.chain.from_iterable(rounds), count)
        try:
            with scene.world, traffic.flowing(scene, traffic.owner, traffic.observer):
                payer = partial(traffic.payer, *asyncio.run(traffic.first_visit(scene)))
                until_answering(platforms, scene.world)
                flows = traffic.visitor, traffic.chatter, traffic.reader, payer, builder
                with traffic.flowing(scene, *flows):
                    for number, name in enumerate(names, 1):
                        print(f"seed {seed}, fault {number} of {count}: {name}", flush=True)
                        # In the second round every fault is long.
                        long = len(faults) < number <= 2 * len(faults)
                        _suffer(scene, faults[name], chance, long=long)
                settle(scene)
                return audit(scene, long=count >= _LONG_RUN_FAULTS)
        except BaseException:
            kept = shutil.copytree(scene.world.folders.logs, f"{home}-logs")
            print(f"The world's logs are in {kept}.")
            raise
        finally:
            scene.provider.stop()


def _suffer(scene, fault, chance, *, long):
    before, overlaps = chance.random(), chance.random() < _OVERLAP_CHANCE
    seconds = _LONG_SECONDS if long else chance.uniform(0, _BRIEF_SECONDS)
    time.sleep(before)
    with fault(scene):
        time.sleep(seconds)
    if not overlaps:
        tick = eventually(lambda: scene.world.get("/v1/status"), _RECOVERY_SECONDS)["tick"]
        eventually(lambda: scene.world.get("/v1/status")["tick"] > tick, _RECOVERY_SECONDS, 0.3)


def main():
    parser = argparse.ArgumentParser("make chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--faults", type=int, default=200)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        for name, figure in run(Path(home), given.seed, given.faults).items():
            print(f"{name}: {figure:,}")
    print("Everything held.")


if __name__ == "__main__":
    main()
