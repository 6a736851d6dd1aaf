"""Picks the runner that the settings name for workloads."""

from pathlib import Path

from substrate.runners.bubblewrap import Bubblewrap
from substrate.runners.kubernetes import runner as kubernetes
from substrate.runners.microvm.runner import MicroVmRunner
from substrate.runners.runner import ProgramRunner
from substrate.settings.runner import RunnerSettings


def require_usable(settings: RunnerSettings) -> None:
    if settings.isolation == "kubernetes":
        kubernetes.require_usable(settings.kubernetes)


def chosen_runner(
    settings: RunnerSettings, local: Bubblewrap, folder: Path, world: str
) -> ProgramRunner:
    """`world` is any text that only this world's runners share."""
    if settings.isolation == "microvm":
        return MicroVmRunner(folder / "guests", settings.microvm, settings.toolchains)
    if settings.isolation == "kubernetes":
        return kubernetes.KubernetesRunner(settings.kubernetes, world=world)
    return local
