"""Runs `human42` in a process of its own, forked from one that has already done the imports.

Importing is most of what a command costs. The tutorials and the install run the real script.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from human42.cli.main import main

_FORKING = multiprocessing.get_context("forkserver")
_FORKING.set_forkserver_preload(["tests.support.preloaded", __name__])
_STREAMS = ("stdin", "stdout", "stderr")
# Each of these takes about as long to import as Typer, or far longer.
HEAVY = ("asyncio", "asyncpg", "fastapi", "httpx2", "numpy", "openai", "pydantic", "sqlalchemy")
HEAVY += ("temporalio",)


def imported_by(*arguments, env=None):
    """What the real command prints, and the packages that it imports."""
    command = [sys.executable, "-X", "importtime", "-m", "human42", *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    modules = (line.rpartition("|")[2].strip() for line in done.stderr.splitlines())
    return done.stdout, {name.partition(".")[0] for name in modules}


def run_forked(command, *, env, cwd, timeout, input=""):  # noqa: A002
    """As `subprocess.run` would, with text in and out."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in _STREAMS]
        files[0].write_text(input or "")
        child = _FORKING.Process(target=_become, args=(list(map(str, command)), env, cwd, files))
        child.start()
        child.join(timeout)
        if child.is_alive():
            child.kill()
            raise subprocess.TimeoutExpired(command, timeout)
        printed = [file.read_text() for file in files[1:]]
    return subprocess.CompletedProcess(command, child.exitcode, *printed)


def _become(command, environment, folder, files):
    for number, (name, file) in enumerate(zip(_STREAMS, files, strict=True)):
        os.dup2(os.open(file, os.O_RDWR | os.O_CREAT), number)
        setattr(sys, name, open(number, "w" if number else "r", closefd=False))  # noqa: SIM115
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.argv = command
    main()
