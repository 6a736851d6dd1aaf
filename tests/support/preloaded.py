"""Imports every command, for the process that `tests/support/commands.py` forks them from."""

import gc
from importlib import import_module
from pkgutil import walk_packages

import human42.cli

for module in walk_packages(human42.cli.__path__, "human42.cli."):
    import_module(module.name)
gc.freeze()
