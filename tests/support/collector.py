"""Receives OTLP over HTTP, and keeps what it is sent."""

from dataclasses import dataclass
from http.server import ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.threaded_servers import QuietHandler, Served


@dataclass
class Seen:
    service: str
    name: str
    trace: bytes
    id: bytes
    parent: bytes
    links: list
    facts: dict


def _facts(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


class Collector(Served):
    def __init__(self):
        self.spans, self.metrics, self.raw = [], set(), []
        collector = self

        class Handler(QuietHandler):
            def do_POST(self):
                collector.raw.append(body := self.read_body())
                {"/v1/traces": collector._traces, "/v1/metrics": collector._metrics}[self.path](
                    body
                )
                self.reply(200)

        super().__init__(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        self.url = f"http://127.0.0.1:{self.port}"

    def ancestry(self, span):
        """The names from its root down to it. A parent that has not come is a question mark."""
        if not span.parent:
            return [span.name]
        parent = next((s for s in self.spans if (s.trace, s.id) == (span.trace, span.parent)), None)
        return [*(self.ancestry(parent) if parent else ["?"]), span.name]

    def _traces(self, body):
        for sent in ExportTraceServiceRequest.FromString(body).resource_spans:
            service = _facts(sent.resource.attributes)["service.name"]
            for s in (span for scope in sent.scope_spans for span in scope.spans):
                ids, links = (s.trace_id, s.span_id, s.parent_span_id), [k.span_id for k in s.links]
                self.spans.append(Seen(service, s.name, *ids, links, _facts(s.attributes)))

    def _metrics(self, body):
        for sent in ExportMetricsServiceRequest.FromString(body).resource_metrics:
            self.metrics |= {each.name for scope in sent.scope_metrics for each in scope.metrics}
