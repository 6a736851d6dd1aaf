"""Spans and measurements. They hold ids and numbers, and cost nothing until a sink is set."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Final, Literal, Protocol

from substrate.telemetry.gauges import Reading, Scope
from substrate.telemetry.places import SpanContext

Facts = Mapping[str, str | int | None]
Metric = Literal[
    "http.server.request.duration",
    "human42.workflow.duration",
    "human42.activity.duration",
    "gen_ai.client.operation.duration",
    "human42.model.cost",
    "human42.gate.call.duration",
]
ERROR: Final = "error.type"


@dataclass
class Span:
    name: str
    # Read when it ends. One called ERROR marks it as failed.
    facts: dict[str, str | int | None] = field(default_factory=dict)
    kind: Literal["internal", "server", "client"] = "internal"
    # Its own ids, if others must be able to find it.
    at: SpanContext | None = None
    # Left out, its parent is the span that is open.
    under: SpanContext | None = None
    link: SpanContext | None = None
    began_ns: int | None = None


class Sink(Protocol):
    def open(self, span: Span) -> AbstractContextManager[None]: ...
    def measure(self, metric: Metric, value: float, facts: Facts) -> None: ...
    def report(self, scope: Scope, readings: Iterable[Reading]) -> None: ...
    def trace_id(self) -> str | None: ...


_sink: Sink | None = None


def set_sink(sink: Sink | None) -> None:
    global _sink
    _sink = sink


def is_on() -> bool:
    return _sink is not None


@contextmanager
def tracing(span: Span) -> Iterator[Span]:
    if _sink is None:
        yield span
        return
    with _sink.open(span):
        try:
            yield span
        except BaseException as error:
            # An error's message may quote a row or a reply.
            span.facts.setdefault(ERROR, type(error).__name__)
            raise


def mark(span: Span) -> None:
    """A span that ends now."""
    with tracing(span):
        pass


def measure(metric: Metric, value: float, facts: Facts) -> None:
    if _sink:
        _sink.measure(metric, value, facts)


def report(scope: Scope, readings: Iterable[Reading]) -> None:
    """These replace the scope's earlier readings, and are sent until they are out of date."""
    if _sink:
        _sink.report(scope, readings)


def current_trace() -> str | None:
    return _sink.trace_id() if _sink else None
