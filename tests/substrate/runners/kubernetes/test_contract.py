import pytest

from tests.support.kubernetes.servers import NODE
from tests.support.program_runners import ProgramRunnerContract

pytestmark = [pytest.mark.slow, pytest.mark.long]


@pytest.fixture
def runner_source(settings):
    return (
        "from substrate.runners.kubernetes.runner import Kubernetes, KubernetesRunner\n"
        f"runner = KubernetesRunner(Kubernetes(**{settings}, outage_seconds=15), world='ours')"
    )


class TestKubernetes(ProgramRunnerContract):
    listen_address = host_address = NODE

    @pytest.mark.parametrize("network", [False, True])
    async def test_there_is_a_network_only_if_it_is_granted(self, cluster, runner, network):
        with cluster.inside():
            await super().test_there_is_a_network_only_if_it_is_granted(runner, network)
