"""Makes sure that a world is only ever opened by the release that was deployed to it."""

import os
import sys
from collections.abc import Sequence
from typing import Final, NoReturn

from contract.errors import Conflict
from human42.stack.typed_program import TYPED_VARIABLE
from substrate.releases.deploys import Deploys
from substrate.releases.store import Releases
from substrate.settings.folders import Folders

# Names a release whose files were all read a moment ago, by the process that this one replaced.
_VERIFIED_VARIABLE: Final = "HUMAN42_VERIFIED_RELEASE"


def require_current(folders: Folders) -> None:
    current = Deploys(folders.home).recorded().current
    if Releases(folders.home).running() != current:
        runs = f"the release {current}" if current else "the plain installation"
        raise Conflict(
            f"The world in {folders.home} runs {runs}, and this is another.",
            "Run the command again, with the `human42` of the plain installation.",
        )


def require_fit_to_start(folders: Folders) -> None:
    current = Deploys(folders.home).recorded().current
    if current and os.environ.pop(_VERIFIED_VARIABLE, None) != current:
        Releases(folders.home).require_fit(current)


def exec_release(
    folders: Folders, name: str | None, arguments: Sequence[str], *, verified: bool
) -> NoReturn:
    """The process keeps its id, so a terminal, make or systemd goes on watching the real one."""
    python = str(Releases(folders.home).python(name))
    added = {TYPED_VARIABLE: os.path.abspath(sys.argv[0])}
    if name and verified:
        added[_VERIFIED_VARIABLE] = name
    sys.stdout.flush()
    sys.stderr.flush()
    os.execve(python, [python, "-P", "-m", "human42", *arguments], os.environ | added)  # noqa: S606
