import pytest

from tests.chaos.run import run

FAULTS = (
    *("kill engine", "kill broker", "kill postgres", "stop temporal", "cut off the runner"),
    *("provider hides a 429 in a 200", "fill the disk", "kill everything"),
)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_world_holds_through_a_few_faults(tmp_path):
    assert run(tmp_path, seed=1, count=len(FAULTS), only=FAULTS)["ticks replayed"] > 0
