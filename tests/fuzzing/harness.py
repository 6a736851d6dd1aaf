"""Gives a target one input at a time, under caps, and keeps each input that shows a new fault."""

import hashlib
import os
import resource
import signal
import sys
import traceback
from collections import Counter
from pathlib import Path

import psutil

from contract.errors import Human42Error

MEMORY_MAX_BYTES = 256 * 2**20
# Past this an allocation fails, so that no input can take the machine's memory.
_ADDRESSES_MAX_BYTES = 2 * 2**30
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_PROJECT = str(Path(__file__).parents[2])


class Fault(BaseException):
    """No parser catches it."""


class Harness:
    """Needs a newly forked process, which it changes for good, and whose peak of memory is low."""

    def __init__(self, name, read, folder, findings, cpu_seconds):
        self.counts = Counter(inputs=0, accepted=0, refused=0, faults=0)
        self._name, self._read, self._findings = name, read, findings
        self._folder, self._cpu_seconds = folder, cpu_seconds
        self._seen = set()
        self._reading = False
        most = psutil.Process().memory_info().vms + _ADDRESSES_MAX_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
        signal.signal(signal.SIGPROF, self._too_slow)
        sys.addaudithook(self._refuse_writes_outside)

    def give(self, data):
        """Its first line names the part of the target's input that the rest takes the place of."""
        part, _, content = data.partition(b"\n")
        self.counts["inputs"] += 1
        try:
            self.counts["accepted" if self._capped(part.decode(), content) else "refused"] += 1
        except (Exception, Fault) as error:
            self.counts["faults"] += 1
            self._keep(data, error)

    def _capped(self, part, content):
        peak_bytes, self._reading = _peak_bytes(), True
        # Processor time, which a busy machine does not use up.
        signal.setitimer(signal.ITIMER_PROF, self._cpu_seconds)
        try:
            return self._read(part, content)
        except Human42Error as error:
            # It has to be fit to print.
            str(error).encode()
            return False
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self._reading = False
            if _peak_bytes() - peak_bytes > MEMORY_MAX_BYTES:
                raise Fault("It took too much memory.")
            # The audit hook does not see what git writes.
            if os.listdir(self._folder.parent) != [self._folder.name]:
                raise Fault("It wrote beside its folder.")

    def _too_slow(self, *signalled):
        raise Fault("It took too long.")

    def _refuse_writes_outside(self, event, arguments):
        if not self._reading:
            return
        if (event == "open" and arguments[2] & _WRITING) or event == "os.mkdir":
            paths = arguments[:1]
        else:
            paths = arguments[:2] if event in ("os.rename", "os.link") else ()
        for path in paths:
            if not isinstance(path, int):
                real = Path(os.fsdecode(path)).resolve()
                if not real.is_relative_to(self._folder) and str(real) != os.devnull:
                    raise Fault(f"It tried to write {real}.")

    def _keep(self, data, error):
        frames = traceback.extract_tb(error.__traceback__)
        ours = [each for each in frames if ".venv" not in each.filename]
        ours = [each for each in ours if each.filename.startswith(_PROJECT)]
        last = ([each for each in ours if each.filename != __file__] or ours)[-1]
        where = (
            f"{type(error).__name__} at {os.path.relpath(last.filename, _PROJECT)}:{last.lineno}"
        )
        if where not in self._seen:
            self._seen.add(where)
            self._findings.mkdir(parents=True, exist_ok=True)
            path = self._findings / f"{self._name}-{hashlib.sha256(data).hexdigest()[:8]}"
            path.write_bytes(data)
            path.with_suffix(".txt").write_text(
                "".join(traceback.format_exception(error, limit=-30)), errors="backslashreplace"
            )
            print(f"{path}: {where}: {ascii(str(error))[:120]}", flush=True)


def _peak_bytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
