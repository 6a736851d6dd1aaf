from contextlib import ExitStack

import pytest

from substrate.runners.kubernetes.runner import KubernetesRunner
from substrate.settings.kubernetes import Kubernetes
from tests.support.kubernetes.cluster import cluster as started_cluster
from tests.support.kubernetes.images import GNU
from tests.support.world import eventually


@pytest.fixture(scope="module")
def cluster():
    with started_cluster() as running:
        yield running


@pytest.fixture
def settings(cluster):
    """The runner has only the rights that deploy/kubernetes/runner.yaml gives it."""
    yield {"image": GNU, "kubeconfig": str(cluster.kubeconfig), "millicores": 1000}
    cluster.enforce_policies("reject")
    assert cluster.all("Job") == []
    eventually(lambda: not cluster.all("Pod"))


@pytest.fixture
def runners(settings):
    return lambda world="ours", **own: KubernetesRunner(Kubernetes(**settings | own), world=world)


@pytest.fixture
def runner(runners):
    return runners()


@pytest.fixture
def afterwards():
    with ExitStack() as stack:
        yield stack.callback
