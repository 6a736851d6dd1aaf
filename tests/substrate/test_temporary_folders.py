import subprocess
import sys
import tempfile

from substrate.temporary_folders import private_folder, remove_abandoned_folders

CRASH = """import os
from substrate.temporary_folders import private_folder
with private_folder() as folder:
    (folder / "patch").touch()
    os._exit(1)"""


def test_only_what_a_crash_left_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    subprocess.run([sys.executable, "-c", CRASH])
    with private_folder() as in_use:
        (in_use / "patch").touch()
        assert len(list(tmp_path.iterdir())) == 2
        remove_abandoned_folders()
        assert list(tmp_path.iterdir()) == [in_use]
