"""The folder `deploys/`: which release is current, and how far the latest deploy has come.

A deploy takes effect in one write of one file. Whoever works on it holds a lock, which the system
releases however that process ends, so an abandoned deploy is told from one that is under way.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Final, Literal

from filelock import FileLock, Timeout

from contract.deploys import OUTCOMES, Deploy, DeployHistory, DeployStep
from contract.errors import Conflict
from contract.wording.deploy_wording import INTERRUPTED, short
from substrate.releases.records import read_record, write_record
from substrate.settings.folders import DEPLOYS

# The command prepares a deploy, and whichever process supervises the world switches it over.
Duty = Literal["preparing", "switching"]

_REMEMBERED: Final = 20


class Deploys:
    def __init__(self, home: Path) -> None:
        self.folder = home / DEPLOYS
        self._file = self.folder / "history.json"

    @property
    def ever_used(self) -> bool:
        return os.path.exists(self._file)

    def recorded(self) -> DeployHistory:
        found = read_record(self._file, DeployHistory) if self.ever_used else None
        return found or DeployHistory()

    def history(self) -> DeployHistory:
        """As it truly stands: a deploy that nobody is working on has ended."""
        if (history := self.recorded()).latest is None or history.latest.has_ended:
            return history
        with self._changing():
            history = self.recorded()
            if (latest := history.latest) is None or latest.has_ended or self._is_attended(latest):
                return history
        # Whatever next opens the world's data puts the copy back first.
        outcome: DeployStep = "rolled_back" if latest.step == "probation" else "failed"
        return _with_latest(history, _moved(latest, outcome, INTERRUPTED))

    def is_switching(self) -> bool:
        return self.ever_used and self._is_held("switching")

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Refuses a second deploy, and puts the end of an abandoned one on record."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with ExitStack() as held:
            # In one step, or `up` could take the abandoned one for this process's.
            with self._changing():
                held.enter_context(self._acquire("preparing"))
                if self._is_held("switching"):
                    raise _under_way()
                history = self.recorded()
                if (last := history.latest) and last.step not in (*OUTCOMES, "probation"):
                    ended = _with_latest(history, _moved(last, "failed", INTERRUPTED))
                    write_record(self._file, ended)
            yield

    def switching(self) -> AbstractContextManager[object]:
        return self._acquire("switching")

    def begin(self, commit: str | None) -> Deploy:
        """For the holder of `preparing`, once any abandoned probation has been rolled back."""
        at = datetime.now(UTC)
        name = f"{at:%Y%m%d-%H%M%S-%f}-{short(commit) if commit else 'plain'}"
        deploy = Deploy(name=name, commit=commit, step="installing", started_at=at)
        with self._changing():
            history = self.recorded()
            if history.latest and not history.latest.has_ended:
                raise _under_way()
            deploys = (*history.deploys, deploy)[-_REMEMBERED:]
            write_record(self._file, history.model_copy(update={"deploys": deploys}))
        for log in self.folder.glob("*.log"):
            if log.stem not in {each.name for each in deploys}:
                log.unlink()
        return deploy

    def advance(
        self, name: str, since: tuple[DeployStep, ...], to: DeployStep, reason: str | None = None
    ) -> bool:
        """Does nothing, and says so, unless that deploy is at one of the steps in `since`."""
        with self._changing():
            history = self.recorded()
            if (
                (latest := history.latest) is None
                or latest.name != name
                or latest.step not in since
            ):
                return False
            history = _with_latest(history, _moved(latest, to, reason))
            if to == "deployed":
                switched = {"current": latest.release, "previous": history.current}
                history = history.model_copy(update=switched)
            write_record(self._file, history)
        return True

    def find(self, name: str) -> Deploy:
        return next(each for each in self.history().deploys if each.name == name)

    def log_of(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def _is_attended(self, deploy: Deploy) -> bool:
        return self._is_held(
            "switching" if deploy.step in ("stopping", "probation") else "preparing"
        )

    def _acquire(self, duty: Duty) -> AbstractContextManager[object]:
        try:
            # Others take it for an instant, to see whether anyone holds it.
            return self._lock(duty).acquire(timeout=1)
        except Timeout:
            raise _under_way() from None

    def _is_held(self, duty: Duty) -> bool:
        try:
            with self._lock(duty).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def _lock(self, duty: Duty) -> FileLock:
        return FileLock(self.folder / f"{duty}.lock")

    def _changing(self) -> FileLock:
        return FileLock(self.folder / "history.lock")


def _moved(deploy: Deploy, step: DeployStep, reason: str | None) -> Deploy:
    ended_at = datetime.now(UTC) if step in OUTCOMES else None
    return deploy.model_copy(update={"step": step, "reason": reason, "ended_at": ended_at})


def _with_latest(history: DeployHistory, latest: Deploy) -> DeployHistory:
    return history.model_copy(update={"deploys": (*history.deploys[:-1], latest)})


def _under_way() -> Conflict:
    return Conflict(
        "Another deploy is under way.", "Wait for it to end.", commands=["releases list"]
    )
