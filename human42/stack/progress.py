"""Tells the person at the terminal, and visitors to the page, how long work is going."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from contract.figures import size
from substrate.settings.folders import Folders
from substrate.settings.setup import Setup, post_setup

_POST_EVERY_SECONDS = 0.5


class Progress:
    """Bars on a terminal, and a line per tenth when the output goes to a file."""

    def __init__(self, console: Console, folders: Folders | None = None) -> None:
        self._console = console
        self._folders = folders

    def note(self, sentence: str) -> None:
        self._console.print(sentence, markup=False, highlight=False, soft_wrap=True)

    @contextmanager
    def working(self, label: str) -> Iterator[None]:
        self.note(f"{label}…")
        columns = progress.SpinnerColumn(), progress.TimeElapsedColumn()
        with self._live(*columns) as live, self._posted(Setup(step=label)):
            live.add_task("", total=None)
            yield

    @contextmanager
    def downloading(self, label: str, total_bytes: int) -> Iterator[Callable[[int], None]]:
        """Yields a function to call with the number of bytes that have arrived so far."""
        self.note(f"Downloading {label} ({size(total_bytes)})…")
        columns = (
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
        )
        tenths_shown, posted_at = 0, 0.0
        setup = Setup(step=f"Downloading {label}", total_bytes=total_bytes)
        with self._live(*columns) as live, self._posted(setup):
            task = live.add_task("", total=total_bytes)

            def arrived(done_bytes: int) -> None:
                nonlocal tenths_shown, posted_at
                if time.monotonic() > posted_at + _POST_EVERY_SECONDS:
                    posted_at = time.monotonic()
                    self.post(setup.model_copy(update={"done_bytes": done_bytes}))
                live.update(task, completed=done_bytes)
                tenths = 10 * done_bytes // max(total_bytes, 1)
                if live.disable and tenths > tenths_shown:
                    tenths_shown = tenths
                    self.note(f"  {tenths * 10}% of {size(total_bytes)}")

            yield arrived

    def post(self, setup: Setup | None) -> None:
        if self._folders:
            post_setup(self._folders, setup)

    @contextmanager
    def _posted(self, setup: Setup) -> Iterator[None]:
        self.post(setup)
        try:
            yield
        finally:
            self.post(None)

    def _live(self, *columns: progress.ProgressColumn) -> progress.Progress:
        plain = not self._console.is_terminal
        return progress.Progress(*columns, console=self._console, transient=True, disable=plain)
