"""Temporary folders for private files, which can be found and removed after a crash."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Final

from substrate.folder_locks import is_locked, locked

_PREFIX: Final = "human42-private-"


@contextmanager
def private_folder() -> Iterator[Path]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=_PREFIX)))
        stack.enter_context(locked(folder))
        yield folder


def remove_abandoned_folders() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            # An empty one may have been made this moment, and not be locked yet.
            is_ours = folder.lstat().st_uid == os.geteuid() and any(folder.iterdir())
            if is_ours and not is_locked(folder):
                shutil.rmtree(folder)
