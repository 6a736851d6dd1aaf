"""Turns a command into one of the world's processes."""

import os
from typing import NoReturn

from human42.stack.supervisor import Service, child_environment
from workers.liveness import PULSE_VARIABLE


def become(service: Service) -> NoReturn:
    """The process that the host's supervisor watches and signals is then the real one."""
    pulse = {PULSE_VARIABLE: os.environ.get(PULSE_VARIABLE, "")}
    command = [str(word) for word in service.command]
    os.chdir(service.folder)
    os.execve(command[0], command, child_environment({**service.environment, **pulse}))  # noqa: S606
