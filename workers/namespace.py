"""What a world needs of its Temporal namespace: a retention, and three search attributes."""

from datetime import timedelta
from typing import Final

from google.protobuf.duration_pb2 import Duration
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.namespace.v1 import NamespaceConfig
from temporalio.api.operatorservice.v1 import (
    AddSearchAttributesRequest,
    ListSearchAttributesRequest,
)
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, UpdateNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from contract import steps
from contract.errors import InvalidRequest
from workers.temporal import RPC_TIMEOUT, ignoring

_USUAL_RETENTION_DAYS: Final = 7
_NOT_OFFERED: Final = (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNIMPLEMENTED)
_ATTRIBUTES: Final = {
    steps.TICK_ATTRIBUTE: IndexedValueType.INDEXED_VALUE_TYPE_INT,
    steps.IDEA_ATTRIBUTE: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD,
    steps.STAGE_ATTRIBUTE: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD,
}


def retention(days: int | None) -> Duration:
    return Duration(seconds=int(timedelta(days or _USUAL_RETENTION_DAYS).total_seconds()))


async def prepare_namespace(client: Client, retention_days: int | None) -> None:
    """A hosted server leaves both to its own console, so there they are only checked."""
    with ignoring(*_NOT_OFFERED):
        await _set_retention(client, retention_days)
    try:
        await _add_attributes(client)
    except RPCError as error:
        if error.status not in _NOT_OFFERED:
            raise
        await _require_attributes(client)


async def _require_attributes(client: Client) -> None:
    missing = []
    for name, kind in _ATTRIBUTES.items():
        try:
            await client.count_workflows(f"{name} IS NOT NULL")
        except RPCError as error:
            if error.status != RPCStatusCode.INVALID_ARGUMENT:
                raise
            missing.append(f"{name} ({IndexedValueType.Name(kind).split('_')[-1].capitalize()})")
    if missing:
        raise InvalidRequest(
            f"The Temporal namespace '{client.namespace}' lacks search attributes, and does not "
            "let a client add them.",
            f"Add these in its settings: {', '.join(missing)}.",
        )


async def _set_retention(client: Client, days: int | None) -> None:
    described = await client.workflow_service.describe_namespace(
        DescribeNamespaceRequest(namespace=client.namespace), timeout=RPC_TIMEOUT
    )
    kept, wanted = described.config.workflow_execution_retention_ttl, retention(days)
    # With no setting, an operator who has chosen to keep histories longer is left alone.
    if kept.seconds < wanted.seconds or (days and kept != wanted):
        config = NamespaceConfig(workflow_execution_retention_ttl=wanted)
        await client.workflow_service.update_namespace(
            UpdateNamespaceRequest(namespace=client.namespace, config=config)
        )


async def _add_attributes(client: Client) -> None:
    known = await client.operator_service.list_search_attributes(
        ListSearchAttributesRequest(namespace=client.namespace)
    )
    if missing := {n: kind for n, kind in _ATTRIBUTES.items() if n not in known.custom_attributes}:
        with ignoring(RPCStatusCode.ALREADY_EXISTS):
            await client.operator_service.add_search_attributes(
                AddSearchAttributesRequest(namespace=client.namespace, search_attributes=missing)
            )
