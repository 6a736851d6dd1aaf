"""Writes a job's files and its input into a folder, from which a sandbox shows them."""

import os
from pathlib import Path
from typing import Final

from substrate.runners.host_view import OWN_FILES
from substrate.runners.runner import TREE, Job

INPUT: Final = "/run/input"


def write_job(job: Job, root: Path) -> None:
    """A file whose name leads out of the tree is left out."""
    (tree := root / TREE[1:]).mkdir(parents=True)
    files = {root / path[1:]: text.encode() for path, text in OWN_FILES.items()}
    files[root / INPUT[1:]] = job.given.encode()
    for name, content in job.files.items():
        if tree in (path := Path(os.path.normpath(tree / name))).parents:
            files[path] = content
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    # Whatever the umask is, since the job may run as another user.
    for path in (root, *root.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
