"""Sends spans and measurements over OTLP. Only a process that is told to ever imports this.

The providers are not made the global ones: libraries would then add spans of their own, with query
strings and error messages in them.
"""

import secrets
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib.metadata import version
from typing import Final, get_args

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.metrics import CallbackOptions, Meter, Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import TraceIdRatioBased

from substrate.settings.schema import Telemetry
from substrate.telemetry.gauges import GAUGES, Gauge, Reading, Scope
from substrate.telemetry.places import SpanContext
from substrate.telemetry.recording import ERROR, Facts, Metric, Span

# A collector that is down must not hold up a process that is stopping.
_TIMEOUT_SECONDS: Final = 2
_BUCKETS_SECONDS: Final = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 120, 300, 900, 3600)
_READING_LASTS_EXPORTS: Final = 3
_COST: Final[Metric] = "human42.model.cost"
_wanted: Final[ContextVar[SpanContext | None]] = ContextVar("wanted", default=None)


class OtlpSink:
    def __init__(self, settings: Telemetry, process: str) -> None:
        resource = Resource(
            {
                "service.namespace": "human42",
                "service.name": f"human42-{process}",
                "service.version": version("human42"),
                "service.instance.id": f"{socket.gethostname()}-{secrets.token_hex(4)}",
            }
        )
        every_ms, url = 1000 * settings.export_seconds, settings.otlp_url
        # By the trace's id alone, so that all processes keep the same traces.
        sampler = TraceIdRatioBased(settings.traced_share)
        self._spans = TracerProvider(sampler, resource, False, id_generator=_WantedIds())
        spans = OTLPSpanExporter(f"{url}/v1/traces", timeout=_TIMEOUT_SECONDS)
        self._spans.add_span_processor(BatchSpanProcessor(spans, schedule_delay_millis=every_ms))
        self._tracer = self._spans.get_tracer("human42")
        self._settings = settings
        self._world = {"human42.world": settings.world}
        self._meters = [_meter_provider(settings, resource)]
        meter = self._meters[0].get_meter("human42")
        self._gauges: dict[Scope, _Gauges] = {"process": _Gauges(meter, "process", settings)}
        self._instruments: dict[str, Callable[[float, dict[str, str | int]], None]] = {
            name: meter.create_counter(name, "{microdollar}").add
            if name == _COST
            else meter.create_histogram(
                name, "s", explicit_bucket_boundaries_advisory=_BUCKETS_SECONDS
            ).record
            for name in get_args(Metric)
        }

    @contextmanager
    def open(self, span: Span) -> Iterator[None]:
        parent = Context() if span.at else None
        if span.under:
            parent = trace.set_span_in_context(trace.NonRecordingSpan(_context(span.under)))
        asked = _wanted.set(span.at)
        try:
            started = self._tracer.start_span(
                span.name,
                parent,
                trace.SpanKind[span.kind.upper()],
                links=[trace.Link(_context(span.link))] if span.link else None,
                start_time=span.began_ns,
            )
        finally:
            _wanted.reset(asked)
        with trace.use_span(started, True, record_exception=False, set_status_on_exception=False):
            try:
                yield
            finally:
                started.set_attributes(_known(span.facts))
                if span.facts.get(ERROR):
                    started.set_status(trace.StatusCode.ERROR)

    def measure(self, metric: Metric, value: float, facts: Facts) -> None:
        self._instruments[metric](value, _known(facts) | self._world)

    def report(self, scope: Scope, readings: Iterable[Reading]) -> None:
        if scope not in self._gauges:
            # It names no process, so each figure stays one series when another takes over.
            whole = Resource({"service.namespace": "human42", "service.name": "human42-world"})
            self._meters.append(provider := _meter_provider(self._settings, whole))
            self._gauges[scope] = _Gauges(provider.get_meter("human42"), scope, self._settings)
        self._gauges[scope].replace(
            [each._replace(facts={**each.facts, **self._world}) for each in readings]
        )

    def trace_id(self) -> str | None:
        context = trace.get_current_span().get_span_context()
        return trace.format_trace_id(context.trace_id) if context.is_valid else None

    def close(self) -> None:
        self._spans.shutdown()
        for provider in self._meters:
            provider.shutdown()


def _meter_provider(settings: Telemetry, resource: Resource) -> MeterProvider:
    exporter = OTLPMetricExporter(f"{settings.otlp_url}/v1/metrics", timeout=_TIMEOUT_SECONDS)
    every_ms = 1000 * settings.export_seconds
    reader = PeriodicExportingMetricReader(exporter, export_interval_millis=every_ms)
    return MeterProvider([reader], resource, shutdown_on_exit=False)


class _Gauges:
    """The SDK's own gauges would repeat their last value for ever, as if all were still well."""

    def __init__(self, meter: Meter, scope: Scope, settings: Telemetry) -> None:
        self._life_seconds = _READING_LASTS_EXPORTS * settings.export_seconds
        # One value, since the exporter's thread reads it.
        self._latest: tuple[float, Sequence[Reading]] = 0, ()
        for name, (its_scope, unit) in GAUGES.items():
            if its_scope == scope:
                meter.create_observable_gauge(name, [partial(self._observe, name)], unit)

    def replace(self, readings: Sequence[Reading]) -> None:
        self._latest = time.monotonic() + self._life_seconds, readings

    def _observe(self, name: Gauge, _: CallbackOptions) -> list[Observation]:
        good_until, readings = self._latest
        if time.monotonic() > good_until:
            return []
        return [Observation(each.value, each.facts) for each in readings if each.gauge == name]


class _WantedIds(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        return place.trace_id if (place := _wanted.get()) else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return place.span_id if (place := _wanted.get()) else super().generate_span_id()


def _context(place: SpanContext) -> trace.SpanContext:
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    return trace.SpanContext(place.trace_id, place.span_id, is_remote=True, trace_flags=sampled)


def _known(facts: Facts) -> dict[str, str | int]:
    return {name: value for name, value in facts.items() if value is not None}
