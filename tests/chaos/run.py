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
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.chaos import traffic
from tests.chaos.audit import audit, settle
from tests.chaos.decisions import asker
from tests.chaos.faults import catalogue, later_catalogue, small_disk
from tests.chaos.neighbours import start_relay
from tests.chaos.scene import make_scene
from tests.chaos.upgrade import installed, upgrade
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


def run(home, seed, count, only=None, earlier_release=None):
    """A world that starts on an earlier release's command is upgraded after a third of the run."""
    chance = random.Random(seed)
    with (
        small_disk(home) as own_disk,
        Stripe() as stripe,
        IdentityProvider() as idp,
        stand_ins() as platforms,
        ExitStack() as ending,
    ):
        if not own_disk:
            print("The disk is not filled, since only root may mount a small one.")
        scene = make_scene(home, count, stripe, idp, platforms)
        for part in (scene.provider, scene.relay, scene.tool_server):
            ending.callback(part.stop)
        first = catalogue(own_disk=own_disk)
        faults = first | later_catalogue()
        before = count // 3 if earlier_release else 0
        names = _shuffled(chance, first, only, before) + _shuffled(
            chance, faults, only, count - before
        )

        def suffer(start, end):
            for number, name in enumerate(names[start:end], start + 1):
                print(f"seed {seed}, fault {number} of {count}: {name}", flush=True)
                # In the second round on the present release, every fault is long.
                long = len(faults) < number - before <= 2 * len(faults)
                _suffer(scene, faults[name], chance, long=long)

        if earlier_release:
            scene.world.program = earlier_release
        else:
            scene.configure_in_full()
        scene.tool_server.start()
        try:
            at_home = partial(traffic.observer, scene.world.port)
            with scene.world, traffic.flowing(scene, traffic.owner, at_home):
                payer = partial(traffic.payer, *asyncio.run(traffic.first_visit(scene)))
                with traffic.flowing(scene, traffic.visitor, traffic.reader, payer, asker):
                    suffer(0, before)
                    if earlier_release:
                        print(f"seed {seed}: the upgrade", flush=True)
                        upgrade(scene)
                    start_relay(scene)
                    until_answering(platforms, scene.world)
                    relayed = partial(traffic.observer, scene.relay.port)
                    with traffic.flowing(scene, traffic.chatter, builder, relayed):
                        suffer(before, count)
                settle(scene)
                return audit(scene, long=count >= _LONG_RUN_FAULTS)
        except BaseException:
            kept = shutil.copytree(scene.world.folders.logs, f"{home}-logs")
            print(f"The world's logs are in {kept}.")
            raise


def _shuffled(chance, faults, only, count):
    """In rounds, so that a short run repeats no fault and a long one misses none."""
    names = sorted(name for name in faults if not only or name in only)
    rounds = (chance.sample(names, len(names)) for _ in itertools.count())
    return list(itertools.islice(itertools.chain.from_iterable(rounds), count))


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
    parser.add_argument("--upgrade-from", metavar="COMMIT", help="Start on this release.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as release:
        earlier = given.upgrade_from and installed(given.upgrade_from, release)
        figures = run(Path(home), given.seed, given.faults, earlier_release=earlier)
        for name, figure in figures.items():
            print(f"{name}: {figure:,}")
    print("Everything held.")


if __name__ == "__main__":
    main()
