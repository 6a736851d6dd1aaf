"""Addresses in Temporal's UI."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class TemporalLinks:
    ui_url: str
    namespace: str

    def workflow(self, workflow_id: str) -> str:
        return self._page("workflows", workflow_id)

    def run(self, workflow_id: str, run_id: str) -> str:
        return self._page("workflows", workflow_id, run_id, "history")

    def queue(self, name: str) -> str:
        return self._page("task-queues", name)

    def _page(self, *parts: str) -> str:
        path = "/".join(quote(part, safe="") for part in (self.namespace, *parts))
        return f"{self.ui_url}/namespaces/{path}"
