"""The settings of the microVM runner."""

from substrate.settings.values import Section


class MicroVm(Section):
    """The guest."""
