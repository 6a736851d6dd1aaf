"""The `human42` command. Importing is most of what a command costs, so each step imports late."""

import os
import sys

from human42.stack.typed_program import TYPED_VARIABLE
from substrate.gc_tuning import collect_seldom
from substrate.settings.folders import Folders


def main() -> None:
    collect_seldom()
    sys.argv[0] = os.environ.pop(TYPED_VARIABLE, sys.argv[0])
    arguments, folders = sys.argv[1:], Folders.from_environment()
    if arguments in (["status"], ["status", "--json"]):
        from human42.cli.quick_status import exit_if_answered

        exit_if_answered(folders, as_json="--json" in arguments)
    if os.path.exists(folders.deploys):
        from human42.cli.handover import hand_over

        hand_over(arguments)

    from human42.cli.app import run_command

    run_command(arguments)
