"""Fuzzes the project's parsers: `make fuzz`."""

import argparse
import importlib
import io
import json
import multiprocessing
import os
import random
import secrets
import sys
import tempfile
from contextlib import ExitStack, redirect_stderr
from pathlib import Path

from tests.fuzzing.mutations import INPUT_MAX_BYTES, mutated

# By name, each target's module and how many inputs it gets in a short run. A target is a context
# manager that yields a function, which says whether it accepted an input, and some valid inputs.
TARGETS = {
    "replies": ("replies", 6000),
    "edits": ("changes", 1000),
    "diffs": ("changes", 150),
    "agent_files": ("changes", 1500),
    "plans": ("typed", 2000),
    "settings": ("typed", 400),
    "chat": ("typed", 2000),
    "bundles": ("archives", 150),
    "bundle_zips": ("archives", 1000),
    "manifests": ("archives", 600),
    "snapshots": ("archives", 4),
}
_OURS = ("api", "contract", "domains", "human42", "mind", "substrate")
_CPU_SECONDS = 2
# For a run that must pass on any machine. It still stops a hang.
_SHORT_RUNS_CPU_SECONDS = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="target", help=f"of {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=float, default=60, help="processor time for each target")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(2**31 - 1) + 1)
    parser.add_argument("--short", action="store_true", help="a fixed number of inputs, unguided")
    parser.add_argument("--input", type=Path, help="only this saved input")
    parser.add_argument("--findings", type=Path, default=Path("build/fuzzing"))
    given = parser.parse_args()
    names = [given.input.name.partition("-")[0]] if given.input else given.targets or TARGETS
    if unknown := set(names) - set(TARGETS):
        parser.error(f"there is no target called {min(unknown)}")
    print(f"Seed {given.seed}", flush=True)
    sys.dont_write_bytecode = True
    with ExitStack() as stack:
        if not (given.short or given.input):
            # It names each module that it instruments.
            stack.enter_context(redirect_stderr(io.StringIO()))
            stack.enter_context(importlib.import_module("atheris").instrument_imports(_OURS))
        modules = [importlib.import_module(f"tests.fuzzing.{TARGETS[name][0]}") for name in names]
    failed = False
    for name, module in zip(names, modules, strict=True):
        child = multiprocessing.get_context("fork").Process(
            target=_fuzz, args=(name, getattr(module, name), given)
        )
        child.start()
        child.join()
        failed |= bool(child.exitcode)
    sys.exit(failed)


def _fuzz(name, target, given):
    from tests.fuzzing.harness import Harness

    with ExitStack() as stack:
        outer = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        corpus = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder := outer / "folder").mkdir()
        tempfile.tempdir = str(folder)
        read, valid = stack.enter_context(target(folder))
        valid = [(part, each if isinstance(each, bytes) else each.encode()) for part, each in valid]
        seeds = [b"%s\n%s" % (part.encode(), content) for part, content in valid]
        cpu_seconds = _SHORT_RUNS_CPU_SECONDS if given.short else _CPU_SECONDS
        # A target that refused everything would find nothing, and pass.
        assert read(*valid[0]), f"{name} refuses a valid input"
        harness = Harness(name, read, folder, given.findings, cpu_seconds)

        def finish():
            print(json.dumps({"target": name} | harness.counts), flush=True)
            stack.close()
            # libFuzzer never returns.
            os._exit(bool(harness.counts["faults"]))

        if given.input:
            harness.give(given.input.read_bytes())
        elif given.short:
            chance = random.Random(f"{given.seed} {name}")
            for _ in range(TARGETS[name][1]):
                harness.give(_next(chance.choice(seeds), chance))
        else:
            _guided(harness, seeds, corpus, given, finish)
        finish()


def _next(data, chance):
    part, _, content = data.partition(b"\n")
    return part + b"\n" + mutated(content, chance)


def _guided(harness, seeds, corpus, given, finish):
    """libFuzzer keeps each input that reaches new code, and has it changed further."""
    import atheris

    parts = {seed.partition(b"\n")[0] for seed in seeds}
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)

    def give(data):
        if data.partition(b"\n")[0] in parts:
            harness.give(data)
        if sum(os.times()[:4]) > given.seconds:
            finish()

    def mutate(data, most_bytes, seed):
        chance = random.Random(seed)
        # Left alone, it would spend its time on inputs that are broken in several places.
        return _next(data if chance.random() < 0.5 else chance.choice(seeds), chance)[:most_bytes]

    options = [f"-seed={given.seed}", f"-max_len={INPUT_MAX_BYTES}", "-len_control=0"]
    options += [
        "-mutate_depth=1",
        "-verbosity=0",
        "-timeout=300",
        "-report_slow_units=300",
        f"-artifact_prefix={given.findings}-",
    ]
    atheris.Setup([sys.argv[0], *options, str(corpus)], give, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
