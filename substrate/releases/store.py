"""The folder `releases/`: what the owner has attested, and what is installed.

Only the owner's commands write here. It is kept out of the database, where a process's role could
reach it, and out of the snapshots, which could bring a withdrawn attestation back.
"""

import os
import re
import shutil
import sys
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Final

from contract.deploys import Attestation, Release
from contract.errors import Conflict, Forbidden, InvalidRequest, NotFound
from contract.wording.deploy_wording import short
from substrate.releases.records import read_record, write_record
from substrate.releases.seal import Seal, seal_of
from substrate.settings.folders import write_private

_WAYS_OUT: Final = ("deploy REV", "releases leave")


class Releases:
    def __init__(self, home: Path) -> None:
        self._root = home / "releases"
        self._installed = self._root / "installed"

    def attest(self, commit: str) -> Attestation:
        attestation = Attestation(commit=commit, attested_at=datetime.now(UTC))
        self._root.mkdir(mode=0o700, exist_ok=True)
        write_record(self._attestation(commit), attestation)
        return attestation

    def withdraw(self, typed: str) -> Attestation:
        """It takes a commit's id, as a branch may have moved and the repository may be gone."""
        if not re.fullmatch(r"[0-9a-f]{7,64}", typed := typed.lower()):
            raise InvalidRequest(
                "That is not a commit's id.",
                "Give at least its first 7 digits.",
                commands=["releases list"],
            )
        found = [each for each in self.attestations() if each.commit.startswith(typed)]
        if not found:
            raise NotFound(
                f"No attested commit begins with {typed}.",
                "See which there are.",
                commands=["releases list"],
            )
        if len(found) > 1:
            raise InvalidRequest(f"Several commits begin with {typed}.", "Give more digits.")
        at = found[0].withdrawn_at or datetime.now(UTC)
        withdrawn = found[0].model_copy(update={"withdrawn_at": at})
        write_record(self._attestation(withdrawn.commit), withdrawn)
        return withdrawn

    def attestations(self) -> list[Attestation]:
        found = (read_record(path, Attestation) for path in self._root.glob("attested/[!.]*.json"))
        return sorted(filter(None, found), key=lambda each: each.attested_at)

    def require_attested(self, commit: str) -> None:
        found = read_record(self._attestation(commit), Attestation)
        if found is None or found.commit != commit or found.withdrawn_at:
            withdrawn = found and found.withdrawn_at
            fact = "had its attestation withdrawn" if withdrawn else "has not been attested"
            raise Forbidden(
                f"The commit {short(commit)} {fact}.",
                "Attest it if you have read it and trust it, or deploy another.",
                commands=[f"releases attest {commit}"],
            )

    def folder(self, name: str) -> Path:
        """A name is read from files that the world's processes can write, so it is no path."""
        if not re.fullmatch(r"[0-9a-z-]+", name):
            raise Conflict(f"{name!a} is not the name of a release.", "Deploy one again.")
        return self._installed / name

    def environment(self, name: str) -> Path:
        return self.folder(name) / "venv"

    def python(self, name: str | None) -> Path:
        """With no name, that of the plain installation which last asked to be returned to."""
        if name is None:
            return Path((self._root / "plain-python").read_text())
        return self.environment(name) / "bin" / "python"

    def remember_plain_python(self) -> None:
        write_private(self._root / "plain-python", sys.executable)

    def running(self) -> str | None:
        """The release that this process belongs to."""
        folder = Path(sys.prefix).resolve().parent
        return folder.name if folder.parent == self._installed.resolve() else None

    def seal(self, name: str) -> None:
        write_record(self.folder(name) / "seal.json", seal_of(self.environment(name)))

    def record(self, release: Release) -> None:
        write_record(self.folder(release.name) / "release.json", release)

    def read(self, name: str) -> Release | None:
        return read_record(self.folder(name) / "release.json", Release)

    def require_installed(self, name: str) -> Release:
        release = self.read(name)
        if release is None or not os.access(self.python(name), os.X_OK):
            raise Conflict(
                f"The release in {self.folder(name)} is missing, or its Python is.",
                "Deploy it again, or go back to the plain installation.",
                commands=_WAYS_OUT,
            )
        return release

    def require_fit(self, name: str) -> Release:
        """The one test of whether a release may run a world. It reads all of its files."""
        release = self.require_installed(name)
        self.require_attested(release.commit)
        if not release.checks or any(check.status != 0 for check in release.checks):
            raise Forbidden(
                f"The release of {short(release.commit)} has not passed its checks.",
                "Deploy a commit that does.",
                commands=_WAYS_OUT,
            )
        seal = read_record(self.folder(name) / "seal.json", Seal) or Seal(files={})
        if changed := seal.differences(seal_of(self.environment(name))):
            others = f" and {len(changed) - 1:,} more" if len(changed) > 1 else ""
            raise Forbidden(
                f"The release of {short(release.commit)} was changed after it was installed: "
                f"{str(self.environment(name) / changed[0])!a}{others}.",
                "Deploy it again, or go back to the plain installation.",
                commands=[f"deploy {release.commit}", "releases leave"],
            )
        return release

    def prune(self, kept: Collection[str | None]) -> None:
        for folder in self._installed.glob("*"):
            if folder.name not in kept:
                shutil.rmtree(folder, ignore_errors=True)

    def _attestation(self, commit: str) -> Path:
        return self._root / "attested" / f"{commit}.json"
