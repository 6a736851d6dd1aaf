"""`make bench` runs them all; `make bench ARGS="triage start"` runs some."""

import asyncio
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    broker,
    canvas,
    capacity,
    change,
    chat,
    command,
    connecting,
    crowd,
    decision,
    distractors,
    embedded,
    fairness,
    growth,
    hooks,
    limits,
    microvm,
    observers,
    pages,
    payments,
    recall,
    relay,
    replay,
    restore,
    search,
    soak,
    sway,
    tick,
    triage,
    workloads,
)

BENCHMARKS = {
    "start": embedded.start,
    "verdict": embedded.verdict,
    "command": command.command,
    "triage": triage.triage,
    "tick": tick.tick,
    "soak": soak.soak,
    "growth": growth.growth,
    "idle": soak.idle,
    "pages": pages.pages,
    "hooks": hooks.hooks,
    "decision": decision.decision,
    "fairness": fairness.fairness,
    "capacity": capacity.capacity,
    "chat": chat.chat,
    "connecting": connecting.connecting,
    "checks": change.checks,
    "microvm": microvm.microvm,
    "waiting": change.waiting,
    "workloads": workloads.workloads,
    "recall": recall.recall,
    "search": search.search,
    "distractors": distractors.distractors,
    "observers": observers.observers,
    "crowd": crowd.crowd,
    "relay": relay.relay,
    "canvas": canvas.canvas,
    "broker": broker.broker,
    "replay": replay.replay,
    "restore": restore.restore,
    "payments": payments.payments,
    "flood": limits.flood,
    "ticks": limits.ticks,
    "sway": sway.sway,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"No benchmark is called {unknown.pop()!r}. Choose from: {', '.join(BENCHMARKS)}.")
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    for name in names or BENCHMARKS:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as home:
            asyncio.run(BENCHMARKS[name](Path(home)))


if __name__ == "__main__":
    main(sys.argv[1:])
