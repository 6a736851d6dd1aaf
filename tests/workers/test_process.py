import subprocess
import sys

from workers.loops import FailureLog

# Each stands for a workflow: a cycle that outlives a few collections in a cache, and then ends.
CHURN = """
import collections, weakref
from workers.process import run_until_stopped

class Workflow:
    def __init__(self):
        self.parts = [[self] for _ in range(200)]

async def serve():
    cached, alive, most = collections.deque(maxlen=1000), weakref.WeakSet(), 0
    for _ in range(10_000):
        cached.append(workflow := Workflow())
        alive.add(workflow)
        most = max(most, len(alive))
    print(most)

run_until_stopped(serve())
"""


def test_a_serving_process_frees_cycles_that_grew_old_before_they_ended():
    ran = subprocess.run([sys.executable, "-c", CHURN], capture_output=True, text=True, check=True)

    assert 1000 <= int(ran.stdout) < 2000


def test_a_long_run_of_failures_is_logged_ever_more_seldom_and_a_new_kind_at_once(caplog):
    failures = FailureLog("A chore")
    for error in (*[OSError] * 9, KeyError, None, OSError):
        with failures.catching():
            if error:
                raise error
    logged = [(each.exc_info[0], each.args[1]) for each in caplog.records]
    assert logged == [*((OSError, n) for n in (1, 2, 4, 8)), (KeyError, 1), (OSError, 1)]
