"""The figures that are read now and then, rather than measured as things happen."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Final, Literal, NamedTuple

# A world's figure is reported by one process at a time, and a process's by each.
Scope = Literal["world", "process"]
Gauge = Literal[
    "human42.tick",
    "human42.events",
    "human42.can_think",
    "human42.hibernating",
    "human42.process.present",
    "human42.backlog",
    "human42.backlog.age",
    "human42.budget.spent",
    "human42.budget.cap",
    "human42.model.set_aside",
    "human42.incidents.open",
    "human42.snapshot.age",
    "human42.drill.failed",
    "human42.database.size",
    "human42.disk.free",
    "human42.observers",
    "human42.observers.limit",
]
# With each one's unit. Prometheus adds those that are not in braces to the name.
GAUGES: Final[Mapping[Gauge, tuple[Scope, str]]] = {
    "human42.tick": ("world", "{tick}"),
    "human42.events": ("world", "{event}"),
    "human42.can_think": ("world", "{flag}"),
    "human42.hibernating": ("world", "{flag}"),
    "human42.process.present": ("world", "{flag}"),
    "human42.backlog": ("world", "{item}"),
    "human42.backlog.age": ("world", "s"),
    "human42.budget.spent": ("world", "{microdollar}"),
    "human42.budget.cap": ("world", "{microdollar}"),
    "human42.model.set_aside": ("world", "{flag}"),
    "human42.incidents.open": ("world", "{incident}"),
    "human42.snapshot.age": ("world", "s"),
    "human42.drill.failed": ("world", "{flag}"),
    "human42.database.size": ("world", "By"),
    "human42.disk.free": ("world", "By"),
    "human42.observers": ("process", "{observer}"),
    "human42.observers.limit": ("process", "{observer}"),
}


class Reading(NamedTuple):
    gauge: Gauge
    value: int
    # Only words from a fixed list, or from the settings.
    facts: Mapping[str, str] = MappingProxyType({})
