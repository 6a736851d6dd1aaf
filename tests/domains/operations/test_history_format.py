import gzip
import json

import pytest
from google.protobuf.json_format import ParseDict
from temporalio.api.history.v1 import History

from domains.operations.history_format import as_json, compressed
from tests.support.record import RELEASES


@pytest.mark.parametrize("pattern", ["mind", "tick-1", "idea-*", "decision-*"])
def test_a_history_comes_back_whole_from_either_format(pattern):
    earlier = min((RELEASES[0] / "histories").glob(f"*.{pattern}.json.gz")).read_bytes()
    written = json.loads(gzip.decompress(earlier))
    stored = compressed(ParseDict(written, History()))
    assert as_json(stored) == as_json(earlier) == written
    assert len(stored) < len(earlier)


def test_numbers_that_follow_no_pattern_come_back_too():
    events = [
        {"eventId": "7", "taskId": "90"},
        {"taskId": "3", "timerFiredEventAttributes": {"startedEventId": "2"}},
        {"eventId": "3", "timerFiredEventAttributes": {"startedEventId": "800"}},
    ]
    assert as_json(compressed(ParseDict({"events": events}, History()))) == {"events": events}
