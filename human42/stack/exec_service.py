"""Turns a command into one of the world's processes."""

import os
from typing import NoReturn

from human42.stack.supervisor import Service, child_environment
from workers.liveness import LIVENESS_VARIABLE


def exec_service(service: Service) -> NoReturn:
    """The process that the host's supervisor watches and signals is then the real one."""
    liveness = {LIVENESS_VARIABLE: os.environ.get(LIVENESS_VARIABLE, "")}
    command = [str(word) for word in service.command]
    os.chdir(service.folder)
    os.execve(command[0], command, child_environment({**service.environment, **liveness}))  # noqa: S606
