import asyncio
import shutil

from domains.changes.render import trial


def test_a_driver_that_cannot_start_is_the_hosts_trouble_and_not_the_patchs(monkeypatch, tmp_path):
    for side in ("before", "after"):
        (tmp_path / side).mkdir()
    monkeypatch.setattr(trial, "TREE", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_NODEJS_PATH", shutil.which("false"))
    verdict = asyncio.run(trial._main("chromium"))
    assert "driver did not start" in verdict.trouble
    assert verdict.complaints == ()
