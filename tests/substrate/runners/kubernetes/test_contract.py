import pytest

from tests.support.kubernetes.servers import NODE
from tests.support.program_runners import ProgramRunnerContract
from tests.support.workloads import assert_carries_out_a_plan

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


async def test_a_workload_runs_in_jobs(store, temporal, settings, cluster):
    await assert_carries_out_a_plan(store, temporal, isolation="kubernetes", kubernetes=settings)
    assert any("h42-canary" in each["involvedObject"]["name"] for each in cluster.all("Event"))
