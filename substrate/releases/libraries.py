"""Gives a new environment those of its pinned libraries that the running one already has.

They are hard links, which cost no download and no space. pip never writes into an installed
file, so upgrading or removing a library in one environment leaves the other as it is.
"""

import csv
import os
import shutil
import tomllib
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution, EntryPoint, PackageNotFoundError, distribution
from importlib.util import cache_from_source
from pathlib import Path
from typing import Final, Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from contract.errors import InvalidRequest
from substrate.releases.seal import digest_of

PROJECT: Final = "human42"
CONSTRAINTS: Final = "constraints.txt"
# A checkout that has these tools does not need them to run a world.
_FOR_DEVELOPERS: Final = "dev"


@dataclass(frozen=True)
class Needs:
    """The libraries that a commit asks for."""

    always: list[Requirement]
    by_extra: Mapping[str, list[Requirement]]
    pins: Mapping[str, Requirement]

    @classmethod
    def of(cls, source: Path) -> Self:
        try:
            project = tomllib.loads((source / "pyproject.toml").read_text("utf-8"))["project"]
            lines = (source / CONSTRAINTS).read_text("utf-8").splitlines()
            pins = _parsed(filter(None, (line.partition("#")[0].strip() for line in lines)))
            extras = project.get("optional-dependencies", {})
            return cls(
                _parsed(project["dependencies"]),
                {name: _parsed(listed) for name, listed in extras.items()},
                {canonicalize_name(pin.name): pin for pin in pins},
            )
        except (FileNotFoundError, KeyError, tomllib.TOMLDecodeError, InvalidRequirement) as error:
            raise InvalidRequest(
                f"Its pyproject.toml or {CONSTRAINTS} cannot be read ({type(error).__name__}).",
                "Deploy a commit in which they can.",
            ) from None

    def extras(self, asked: Iterable[str]) -> list[str]:
        """Those that were asked for, and those whose libraries the running environment has."""
        if unknown := sorted(set(asked) - set(self.by_extra)):
            raise InvalidRequest(
                f"That commit has no extra called '{unknown[0]}'.",
                f"Correct extras under [deploy]. It has: {', '.join(self.by_extra)}.",
            )
        had = {
            name
            for name, listed in self.by_extra.items()
            if name != _FOR_DEVELOPERS
            and all(each.name != PROJECT and _installed(each.name) for each in listed)
        }
        return sorted({*asked, *had})

    def at_hand(self, extras: Iterable[str]) -> Iterator[Distribution]:
        """Each needed library that is installed here at exactly its pinned version."""
        waiting = [*self.always, *(each for extra in extras for each in self.by_extra[extra])]
        seen: set[tuple[str, str]] = set()
        while waiting:
            wanted = waiting.pop()
            name = canonicalize_name(wanted.name)
            fresh = [extra for extra in ("", *wanted.extras) if (name, extra) not in seen]
            seen.update((name, extra) for extra in fresh)
            if name == PROJECT:
                waiting += [each for extra in fresh for each in self.by_extra.get(extra, ())]
            elif fresh and (found := _installed(name)):
                waiting += [
                    each
                    for each in _parsed(found.requires or ())
                    if any(not each.marker or each.marker.evaluate({"extra": e}) for e in fresh)
                ]
                pin = self.pins.get(name)
                if "" in fresh and pin and str(pin.specifier) == f"=={found.version}":
                    yield found


def link_library(library: Distribution, site: Path, environment: Path) -> bool:
    """Leaves the library to pip, and says so, unless every file is as its wheel had it."""
    if (files := _unchanged_files(library)) is None:
        return False
    origin = str(library.locate_file(""))
    places = {os.path.join(origin, name): os.path.normpath(site / name) for name in files}
    if not all(place.startswith(f"{environment}{os.sep}") for place in places.values()):
        return False
    for old, new in places.items():
        _link(old, new)
        if old.endswith(".py") and os.path.exists(compiled := cache_from_source(old)):
            _link(compiled, cache_from_source(new))
    for script in library.entry_points.select(group="console_scripts"):
        _write_script(environment / "bin" / script.name, script)
    return True


def installed_pip() -> Distribution | None:
    return _installed("pip")


def _unchanged_files(library: Distribution) -> list[str] | None:
    # One from a folder or a URL may be anything, whatever version it claims.
    if library.read_text("direct_url.json") or not (record := library.read_text("RECORD")):
        return None
    origin, files = str(library.locate_file("")), []
    for name, recorded, _ in csv.reader(record.splitlines()):
        path = os.path.join(origin, name)
        try:
            if name.endswith(".pyc") or (name.startswith("..") and _is_script(path)):
                continue
            algorithm, _, digest = recorded.partition("=")
            if (
                digest
                and urlsafe_b64encode(digest_of(path, algorithm)).decode().rstrip("=") != digest
            ):
                return None
        except OSError:
            return None
        files.append(name)
    return files


def _is_script(path: str) -> bool:
    """Its first line names the Python of the environment that it was installed in."""
    with open(path, "rb") as file:
        return file.read(2) == b"#!"


def _write_script(path: Path, script: EntryPoint) -> None:
    """Only checks run these, and they have the environment first on their PATH."""
    path.unlink(missing_ok=True)
    path.write_text(
        f"#!/usr/bin/env python\nimport sys\nfrom {script.module} import "
        f"{script.attr.partition('.')[0]}\nsys.exit({script.attr}())\n"
    )
    path.chmod(0o755)


def _link(old: str, new: str) -> None:
    os.makedirs(os.path.dirname(new), exist_ok=True)
    try:
        os.link(old, new)
    except FileExistsError:
        # Libraries that share a namespace may each bring its __init__.py.
        pass
    except OSError:
        # It is on another disk, or is another user's.
        shutil.copy2(old, new)


def _installed(name: str) -> Distribution | None:
    try:
        return distribution(name)
    except PackageNotFoundError:
        return None


def _parsed(lines: Iterable[str]) -> list[Requirement]:
    return [Requirement(line) for line in lines]
