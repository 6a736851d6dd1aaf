"""What goes into a pod, as a tar archive, and what comes out, as `collector.sh` writes it."""

import base64
import posixpath
import shlex
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, Self

from contract.runs import RunLimits
from substrate.runners.kubernetes.failures import ClusterFailure
from substrate.runners.kubernetes.manifest import CONTROL
from substrate.runners.output import BoundedOutput
from substrate.runners.runner import TREE, Job, Outcome

_MESSAGE_BYTES: Final = 1 << 18
_LOG_END: Final = b".\n"


class Archive:
    """A job's files, command and input. It is sent in blocks, and never copied whole."""

    def __init__(self, job: Job) -> None:
        contents = {
            path: content
            for name, content in job.files.items()
            if (path := posixpath.normpath(posixpath.join(TREE, name))).startswith(f"{TREE}/")
        }
        contents[f"{CONTROL}/command"] = f"exec {shlex.join(job.command)}".encode()
        contents[f"{CONTROL}/given"] = job.given.encode()
        self._parts: list[bytes] = []
        for name, content in contents.items():
            entry = tarfile.TarInfo(name.lstrip("/"))
            entry.size = len(content)
            padding = bytes(-len(content) % tarfile.BLOCKSIZE)
            self._parts += [entry.tobuf(tarfile.GNU_FORMAT), content, padding]
        self._parts.append(bytes(2 * tarfile.BLOCKSIZE))

    @property
    def unpacking(self) -> list[str]:
        size = sum(map(len, self._parts))
        return ["sh", "-c", f"head -c {size} | tar -x -m -f - -C /"]

    def __iter__(self) -> Iterator[bytes]:
        for part in self._parts:
            for start in range(0, len(part), _MESSAGE_BYTES):
                yield part[start : start + _MESSAGE_BYTES]


@dataclass(frozen=True, repr=False)
class Result:
    late: bool
    disk_full: bool
    output: bytes
    artifact_bytes: int
    # It is left out if it is too large for the job's limit, or for the log.
    artifact: bytes

    @classmethod
    def read(cls, written: bytes) -> Self:
        header, _, rest = written.partition(b"\n")
        try:
            late, full, length, size = map(int, header.split())
        except ValueError:
            raise ClusterFailure("The pod's result cannot be read.") from None
        return cls(bool(late), bool(full), rest[:length], size, rest[length:])

    @classmethod
    def from_log(cls, log: bytes) -> Self | None:
        """None until the log has all of it, and if rotation took its beginning."""
        if not log.endswith(_LOG_END):
            return None
        try:
            return cls.read(base64.b64decode(log.removesuffix(_LOG_END)))
        except (ValueError, ClusterFailure):
            return None

    def lacks_artifact(self, limits: RunLimits) -> bool:
        return len(self.artifact) != self.artifact_bytes <= limits.artifact_bytes

    def outcome(self, limits: RunLimits, status: int | None, *, out_of_memory: bool) -> Outcome:
        output = BoundedOutput(limits.output_bytes)
        output.add(self.output)
        if self.late:
            return Outcome(output.text, "time")
        if out_of_memory:
            return Outcome(output.text, "memory")
        if self.artifact_bytes > limits.artifact_bytes > 0:
            return Outcome(output.text, "artifact", status)
        if self.lacks_artifact(limits):
            output.add(b"\nThe stream to the pod broke, and the artifact is too large for its log.")
            return Outcome(output.text, "artifact", status)
        if status:
            return Outcome(
                output.text, "disk" if self.disk_full else "error", status, self.artifact
            )
        return Outcome(output.text, None, status, self.artifact)
