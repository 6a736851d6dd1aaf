"""The settings of the Kubernetes runner."""

from substrate.settings.values import Section


class Kubernetes(Section):
    """The cluster."""
