"""Requests to the API server, within one namespace. Only this file uses the official client."""

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, Final

import aiohttp
from kubernetes.aio.client.api_client import ApiClient
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config import ConfigException, load_incluster_config, load_kube_config
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from substrate.runners.kubernetes.failures import ClusterFailure, Outage, Refusal
from substrate.settings.kubernetes import Kubernetes

_GROUPS: Final = {"jobs": "apis/batch/v1", "networkpolicies": "apis/networking.k8s.io/v1"}
_REQUEST_SECONDS: Final = 30
_TOKEN_SECONDS: Final = 60
_EXEC_PROTOCOL: Final = "v4.channel.k8s.io"
# Each message of that protocol begins with the number of its channel.
_STDIN, _STDOUT, _STDERR, _STATUS = b"\0", b"\1", b"\2", b"\3"
_COMPLAINT_BYTES: Final = 500


class Cluster:
    def __init__(self, client: ApiClient, settings: Kubernetes) -> None:
        self._client = client
        self._settings = settings
        # How far its clock is ahead of ours, once it has answered.
        self._ahead: timedelta | None = None

    def now(self) -> datetime:
        """By the API server's clock, on which all runners agree."""
        return datetime.now(UTC) + (self._ahead or timedelta())

    def retrying(self) -> AsyncRetrying:
        """A cluster that has never answered is not waited for."""
        return AsyncRetrying(
            retry=retry_if_exception_type(Outage),
            stop=stop_after_delay(1 if self._ahead is None else self._settings.outage_seconds),
            wait=wait_exponential(multiplier=0.25, max=4),
            reraise=True,
        )

    async def find(self, kind: str, **selectors: str) -> list[dict[str, Any]]:
        return list((await self.ask("GET", kind, **selectors))["items"])

    async def ask(self, method: str, path: str, body: Any = None, **query: str) -> Any:
        return json.loads(await self.retrying()(self._request, method, path, body, query))

    async def log(self, pod: str, container: str, max_bytes: int) -> bytes:
        query = {"container": container, "limitBytes": str(max_bytes)}
        return await self._request("GET", f"pods/{pod}/log", None, query)

    async def execute(
        self,
        pod: str,
        container: str,
        command: Sequence[str],
        given: Iterable[bytes] | None = None,
        max_bytes: int = 0,
    ) -> bytes:
        """Returns what it printed. It cannot be told that its input has ended."""
        query = [("container", container), ("stdout", "true"), ("stderr", "true")]
        query += [("stdin", str(given is not None)), *(("command", word) for word in command)]
        url, headers = await self._addressed(f"pods/{pod}/exec", query)
        # The client's own WebSocket class would ignore a kubeconfig's proxy and server name.
        rest = self._client.rest_client
        session = rest.pool_manager
        assert session is not None, "an earlier request found the pod"  # noqa: S101
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                stream = await session.ws_connect(
                    url,
                    headers=headers,
                    protocols=[_EXEC_PROTOCOL],
                    proxy=rest.proxy,
                    server_hostname=self._client.configuration.tls_server_name,
                )
            async with stream:
                for block in given or ():
                    async with asyncio.timeout(self._settings.outage_seconds):
                        await stream.send_bytes(_STDIN + block)
                return await self._printed(stream, max_bytes)
        except aiohttp.WSServerHandshakeError as error:
            raise _failure(error.status, f"pods/exec got the status {error.status}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Outage(f"The stream to the pod broke: {_named(error)}.") from None

    async def _printed(self, stream: aiohttp.ClientWebSocketResponse, max_bytes: int) -> bytes:
        printed, complaint = bytearray(), b""
        while True:
            message = await stream.receive(self._settings.outage_seconds)
            if message.type != aiohttp.WSMsgType.BINARY:
                raise Outage("The stream to the pod ended early.")
            channel, content = message.data[:1], message.data[1:]
            if channel == _STDOUT:
                printed += content[: max_bytes - len(printed)]
            elif channel == _STDERR:
                complaint = (complaint + content)[:_COMPLAINT_BYTES]
            elif channel == _STATUS and content:
                if (status := json.loads(content))["status"] == "Success":
                    return bytes(printed)
                said = complaint.decode(errors="replace").strip() or status.get("message")
                kind = ClusterFailure if status.get("reason") == "NonZeroExitCode" else Outage
                raise kind(f"A transfer to or from the pod failed: {said}.")

    async def _addressed(
        self, path: str, query: Sequence[tuple[str, str]]
    ) -> tuple[str, dict[str, str]]:
        group = _GROUPS.get(path.partition("/")[0], "api/v1")
        try:
            _, url, headers, _, _ = await self._client.param_serialize(
                "GET",
                f"/{group}/namespaces/{self._settings.namespace}/{path}",
                query_params=list(query),
                auth_settings=["BearerToken"],
            )
        except (ConfigException, OSError, aiohttp.ClientError) as error:
            raise Outage(f"The runner's token cannot be renewed: {_named(error)}.") from None
        return url, headers

    async def _request(self, method: str, path: str, body: Any, query: dict[str, str]) -> bytes:
        url, headers = await self._addressed(path, list(query.items()))
        if method == "PATCH":
            headers["Content-Type"] = "application/merge-patch+json"
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                response = await self._client.call_api(method, url, headers, body)
                content: bytes = await response.read()  # type: ignore[no-untyped-call]
        except (aiohttp.ClientError, OSError) as error:
            host = self._client.configuration.host
            raise Outage(f"The cluster at {host} cannot be reached: {_named(error)}.") from None
        if response.status >= 300:
            try:
                said = json.loads(content)["message"]
            except (ValueError, LookupError, TypeError):
                said = f"{path} got the status {response.status}"
            raise _failure(response.status, said)
        date = response.headers.get("Date")
        self._ahead = parsedate_to_datetime(date) - datetime.now(UTC) if date else timedelta()
        return content


def _named(error: Exception) -> str:
    return str(error) or type(error).__name__


def _failure(status: int, said: str) -> ClusterFailure:
    if status == 429 or status >= 500:
        return Outage(f"The cluster failed: {said}.")
    return Refusal(f"The cluster refused the runner: {said}.", status)


@asynccontextmanager
async def connected(settings: Kubernetes) -> AsyncIterator[Cluster]:
    """Reads the credentials anew, so that renewed ones need no restart."""
    try:
        client = ApiClient(await _configuration(settings))
    # A malformed kubeconfig can raise anything, and YAML's errors quote the file's tokens.
    except Exception as error:
        source = settings.kubeconfig or "the runner's own pod, as no kubeconfig is set"
        said = error if isinstance(error, ConfigException) else type(error).__name__
        raise ClusterFailure(
            f"The cluster's credentials cannot be read from {source}: {str(said).rstrip('.')}.",
            "Check runner.kubernetes.kubeconfig and runner.kubernetes.context.",
        ) from None
    async with client:
        yield Cluster(client, settings)


async def _configuration(settings: Kubernetes) -> Configuration:
    configuration = Configuration()
    if settings.kubeconfig is None:
        load_incluster_config(configuration)  # type: ignore[no-untyped-call]
        return configuration
    path = os.path.expanduser(settings.kubeconfig)
    loader = await load_kube_config(  # type: ignore[no-untyped-call]
        path, settings.context, configuration, persist_config=False
    )
    loaded = time.monotonic()

    async def renew(stale: Configuration) -> None:
        """The token of a credential plugin or a token file can expire while a job runs."""
        nonlocal loaded
        if time.monotonic() > loaded + _TOKEN_SECONDS:
            loaded = time.monotonic()
            await loader.load_and_set(stale)

    configuration.refresh_api_key_hook = renew  # type: ignore[assignment]
    return configuration
