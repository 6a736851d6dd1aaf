"""The world's founding and its numbers."""

from typing import Any

from contract.events.base import Payload
from contract.parameters import Norms, Parameters


class WorldCreated(Payload):
    event_type = "world.created"
    standing_supply: int


class WorldConfigured(Payload):
    event_type = "world.configured"
    schema_version = 2
    parameters: Parameters

    @classmethod
    def upcast(cls, version: int, stored: dict[str, Any]) -> dict[str, Any]:
        """Version 2 only added a model's `accuracy_milli`, which is optional."""
        return stored


class AssessorCalibrated(Payload):
    event_type = "assessor.calibrated"
    assessor: str
    norms: Norms
    # Zero when the norms are the shipped ones.
    ideas_assessed: int
