import pytest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client

from contract.errors import InvalidRequest
from tests.support.proxies import hosted_temporal
from tests.support.temporal_server import temporal_server
from workers.namespace import prepare_namespace
from workers.temporal import connect


async def test_a_retention_that_is_set_holds_and_otherwise_a_longer_one_is_left(tmp_path):
    async with temporal_server(tmp_path) as temporal:
        client, kept = await Client.connect(temporal.address), []
        for setting in (None, 30, None, 2, None):
            await prepare_namespace(client, setting)
            described = await client.workflow_service.describe_namespace(
                DescribeNamespaceRequest(namespace="default")
            )
            kept.append(described.config.workflow_execution_retention_ttl.ToTimedelta().days)
    assert kept == [7, 30, 30, 2, 7]


async def test_a_hosted_server_takes_a_key_and_its_missing_attributes_are_named(tmp_path):
    async with (
        temporal_server(tmp_path) as temporal,
        hosted_temporal(temporal.address, "hunter2") as address,
    ):
        with pytest.raises(RuntimeError):
            await connect(address, "default")
        client = await connect(address, "default", api_key="hunter2")
        with pytest.raises(InvalidRequest, match=r"Tick \(Int\), Idea \(Keyword\), Stage"):
            await prepare_namespace(client, 30)
        # As its owner would, in the host's own console.
        await prepare_namespace(await Client.connect(temporal.address), None)
        await prepare_namespace(client, 30)
