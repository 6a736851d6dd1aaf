"""How a history is archived: Temporal's protobuf, with relative numbers, compressed by xz."""

import gzip
import json
import lzma
from typing import Any, Final

from google.protobuf.json_format import MessageToDict
from temporalio.api.history.v1 import History, HistoryEvent

_GZIP_START: Final = b"\x1f\x8b"
# The usual dictionary takes 90 MB of memory, and few histories would fill even this one.
_FILTERS: Final = ({"id": lzma.FILTER_LZMA2, "dict_size": 2**20, "pb": 0},)


def compressed(history: History) -> bytes:
    """Numbers that count up never repeat, whereas their differences do."""
    relative, last_task = History(events=history.events), 0
    for number, event in enumerate(relative.events, 1):
        _flip_references(event, number)
        event.event_id -= number
        event.task_id, last_task = event.task_id - last_task, event.task_id
    return lzma.compress(relative.SerializeToString(), filters=_FILTERS)


def as_json(content: bytes) -> Any:
    """Earlier releases stored the gzip of this."""
    if content.startswith(_GZIP_START):
        return json.loads(gzip.decompress(content))
    history, last_task = History.FromString(lzma.decompress(content)), 0
    for number, event in enumerate(history.events, 1):
        _flip_references(event, number)
        event.event_id += number
        event.task_id = last_task = event.task_id + last_task
    return MessageToDict(history)


def _flip_references(event: HistoryEvent, number: int) -> None:
    """Turns each earlier event's number into how far back it lies, or the other way round."""
    if kind := event.WhichOneof("attributes"):
        attributes = getattr(event, kind)
        for field, value in attributes.ListFields():
            if field.name.endswith("_event_id") and 0 < value < number:
                setattr(attributes, field.name, number - value)
