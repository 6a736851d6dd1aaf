"""Hands a command to the world's deployed release, which alone understands the world's data."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from contract.errors import Human42Error
from human42.cli.output import Output
from human42.stack.current_release import exec_release, require_current
from substrate.kill_switch import set_kill_switch
from substrate.releases.deploys import Deploys
from substrate.releases.store import Releases
from substrate.settings.folders import Folders

# These open no database, and are the way out when the deployed release cannot be used.
_NEVER_HANDED_OVER: Final = "releases"
_RUN_HERE_IF_NEED_BE: Final = ("deploy", "kill", "--help", "-h")
# Reading every file of a release would slow any other command down by seconds.
_VERIFIED_FIRST: Final = ("up", "deploy")


def hand_over(arguments: Sequence[str]) -> None:
    """Returns only if the command is this installation's to run."""
    folders, command = Folders.from_environment(), "".join(arguments[:1])
    releases = Releases(folders.home)
    if command == _NEVER_HANDED_OVER:
        return
    if command == "kill" and set(arguments[1:]) <= {"--json"}:
        # Stopping the mind must not depend on the release that it is meant to stop.
        with suppress(OSError):
            set_kill_switch(folders)
    try:
        current = Deploys(folders.home).recorded().current
        if current is None or current == releases.running():
            return require_current(folders)
        if verified := command in _VERIFIED_FIRST:
            releases.require_fit(current)
        else:
            releases.require_attested(releases.require_installed(current).commit)
    except Human42Error as error:
        if command in _RUN_HERE_IF_NEED_BE:
            return
        Output(command, "--json" in arguments).fail(error)
    exec_release(folders, current, arguments, verified=verified and command == "up")
