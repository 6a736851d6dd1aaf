import pytest

from substrate.runners.bubblewrap import Bubblewrap
from tests.support.program_runners import ProgramRunnerContract

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def runner(tmp_path):
    return Bubblewrap(tmp_path / "sandboxes")


@pytest.fixture
def runner_source(tmp_path):
    return (
        "from substrate.runners.bubblewrap import Bubblewrap\n"
        f"runner = Bubblewrap(Path('{tmp_path}/sandboxes'))"
    )


class TestBubblewrap(ProgramRunnerContract):
    pass
