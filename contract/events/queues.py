"""What the observer's model suggested for the task queues."""

from contract.events.base import Payload
from contract.queues import Observation


class QueuesObserved(Payload, Observation):
    event_type = "queues.observed"
