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
from tests.chaos.faults import (
    all_are_alive,
    can_go_together,
    catalogue,
    later_catalogue,
    small_disk,
)
from tests.chaos.neighbours import start_relay
from tests.chaos.scene import make_scene
from tests.chaos.upgrade import installed, upgrade
from tests.chaos.workloads import builder
from tests.support.chat.worlds import stand_ins, until_answering
from tests.support.identity import IdentityProvider
from tests.support.stripe import Stripe
from tests.support.world import World, eventually

_BRIEF_SECONDS = 4
# Outlasts the timeouts of a call, a runner, a heartbeat and an idle transaction.
_LONG_SECONDS = 35
_OVERLAP_CHANCE = 0.25
_RECOVERY_SECONDS = 180
_LONG_RUN_FAULTS = 50


def run(home, seed, count, only=None, earlier_release=None, at_once=1, slower=1):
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
        scene = make_scene(home, count, slower, stripe, idp, platforms)
        for part in (scene.provider, scene.relay, scene.tool_server):
            ending.callback(part.stop)
        first = catalogue(own_disk=own_disk)
        faults = first | later_catalogue()
        before = count // 3 if earlier_release else 0
        early = _rounds(chance, first, only, before)
        late = _rounds(chance, faults, only, count - before)
        numbers = itertools.count(1)

        def suffer(rounds, long_round=None):
            for place, names in enumerate(rounds):
                for group in _grouped(names, at_once):
                    told = ", ".join(f"{next(numbers)} {name}" for name in group)
                    print(f"seed {seed}, of {count} faults: {told}", flush=True)
                    striking = [faults[name] for name in group]
                    _suffer(scene, striking, chance, long=place == long_round)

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
                    suffer(early)
                    if earlier_release:
                        print(f"seed {seed}: the upgrade", flush=True)
                        upgrade(scene)
                    start_relay(scene)
                    until_answering(platforms, scene.world)
                    relayed = partial(traffic.observer, scene.relay.port)
                    with traffic.flowing(scene, traffic.chatter, builder, relayed):
                        suffer(late, long_round=1)
                settle(scene)
                return audit(scene, long=count >= _LONG_RUN_FAULTS)
        except BaseException:
            kept = shutil.copytree(scene.world.folders.logs, f"{home}-logs")
            print(f"The world's logs are in {kept}.")
            raise


def _rounds(chance, faults, only, count):
    """So that a short run repeats no fault and a long one misses none."""
    names = sorted(name for name in faults if not only or name in only)
    return [chance.sample(names, len(names))[:left] for left in range(count, 0, -len(names))]


def _grouped(names, at_once):
    """Each joins the first group of its round that has room, and no fault that would hide it."""
    groups = []
    for name in names:
        fitting = (
            group
            for group in groups
            if len(group) < at_once and all(can_go_together(name, each) for each in group)
        )
        if group := next(fitting, None):
            group.append(name)
        else:
            groups.append([name])
    return groups


def _suffer(scene, faults, chance, *, long):
    before, overlaps = chance.random(), chance.random() < _OVERLAP_CHANCE
    seconds = _LONG_SECONDS if long else chance.uniform(0, _BRIEF_SECONDS)
    eventually(partial(all_are_alive, scene), _RECOVERY_SECONDS)
    time.sleep(before)
    with ExitStack() as holding:
        for fault in faults:
            holding.enter_context(fault(scene))
        time.sleep(seconds)
    if not overlaps:
        tick = eventually(lambda: scene.world.get("/v1/status"), _RECOVERY_SECONDS)["tick"]
        eventually(lambda: scene.world.get("/v1/status")["tick"] > tick, _RECOVERY_SECONDS, 0.3)


def main():
    parser = argparse.ArgumentParser("make chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--at-once", type=int, default=4, help="The most that strike together.")
    parser.add_argument("--slower", type=int, default=1, help="Divides the rate of the traffic.")
    parser.add_argument("--upgrade-from", metavar="COMMIT", help="Start on this release.")
    given = parser.parse_args()
    World.forks_commands = True
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as release:
        earlier = given.upgrade_from and installed(given.upgrade_from, release)
        figures = run(
            Path(home), given.seed, given.faults, None, earlier, given.at_once, given.slower
        )
        for name, figure in figures.items():
            print(f"{name}: {figure:,}")
    print("Everything held.")


if __name__ == "__main__":
    main()
