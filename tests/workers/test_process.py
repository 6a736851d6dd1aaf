import subprocess
import sys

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
