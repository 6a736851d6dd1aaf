"""Files as one tar archive, in memory."""

import io
import tarfile
from collections.abc import Mapping


def archive_of(files: Mapping[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(written := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return written.getvalue()


def files_in(content: bytes) -> dict[str, bytes]:
    """Its plain files alone, so it yields no more than it holds. Raises TarError if damaged."""
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        return {
            member.name.removeprefix("./"): file.read()
            for member in archive
            if member.isreg() and not member.issparse() and (file := archive.extractfile(member))
        }
