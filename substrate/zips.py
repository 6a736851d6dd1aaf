"""Opens zip files that came from elsewhere."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Final
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

_ENCRYPTED: Final = 0x1


@contextmanager
def reading_zip(source: Path | IO[bytes]) -> Iterator[ZipFile]:
    """Raises BadZipFile for every kind of damage, also for what shows only as a member is read."""
    try:
        with ZipFile(source) as archive:
            for member in archive.infolist():
                # The library unpacks the other methods with no limit on memory.
                is_plain = member.compress_type in (ZIP_STORED, ZIP_DEFLATED)
                is_inside = 0 <= member.header_offset <= archive.start_dir
                if member.flag_bits & _ENCRYPTED or not (is_plain and is_inside):
                    raise BadZipFile("a member is encrypted, misplaced or strangely compressed")
            yield archive
    except (zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise BadZipFile(type(error).__name__) from None
