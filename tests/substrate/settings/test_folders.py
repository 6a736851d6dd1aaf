import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from substrate.settings.folders import Folders


def test_everyone_who_asks_for_a_new_secret_at_once_gets_the_same(tmp_path):
    folders, ready = Folders(tmp_path, tmp_path), Barrier(8)

    def ask(_):
        ready.wait()
        return folders.secret("api")

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(ask, range(8))) == {folders.secret("api")}


def test_a_file_is_written_as_utf8_whatever_the_locale(tmp_path):
    writing = (
        "import pathlib, substrate.settings.folders as folders;"
        f"folders.write_private(pathlib.Path({str(tmp_path)!r}, 'config.toml'), 'caf\\u00e9')"
    )
    plain = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    subprocess.run([sys.executable, "-c", writing], env=os.environ | plain, check=True)
    assert (tmp_path / "config.toml").read_bytes() == "café".encode()
