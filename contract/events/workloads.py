"""A workload is private, so these say only that there was one."""

from contract.events.base import Payload
from contract.runs import RunState


class WorkloadAsked(Payload):
    event_type = "workload.asked"
    workload: str


class WorkloadCancelled(Payload):
    """The owner has asked for it to stop. It has stopped only once it has ended."""

    event_type = "workload.cancelled"
    workload: str


class WorkloadEnded(Payload):
    event_type = "workload.ended"
    workload: str
    state: RunState


class CanaryFailed(Payload):
    """A trial job did not behave in the runner's sandbox as it must."""

    event_type = "canary.failed"
