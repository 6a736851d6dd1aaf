"""The only port that other hosts reach. A call that no duty lists is refused."""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Final, TypeVar

import grpc
from google.protobuf.message import DecodeError
from pydantic import ValidationError
from temporalio.service import RPCError

from contract.errors import Conflict, Unavailable
from contract.shape import Shape
from substrate.gate import protocol
from substrate.gate.authority import Authority, Issued, serial_of
from substrate.gate.identity import GATE, Duty, Identity
from substrate.gate.tokens import Refused
from substrate.telemetry.recording import measure

Message = TypeVar("Message", bound=Shape)

_STATUS_OF: Final = {status.value[0]: status for status in grpc.StatusCode}
_serial_of: Final = lru_cache(maxsize=256)(serial_of)
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GateRequest:
    """One call from another host, with the certificate that it came under."""

    holder: str
    body: bytes
    token: bytes
    seconds_left: float | None


Methods = Mapping[str, Callable[[GateRequest], Awaitable[bytes]]]


def read_body(kind: type[Message], visit: GateRequest) -> Message:
    try:
        return kind.model_validate_json(visit.body)
    except ValidationError:
        raise Refused(f"The body is no valid {kind.__name__}.") from None


def make_gate(
    authority: Authority, address: str, duties: Mapping[Duty, Methods]
) -> grpc.aio.Server:
    options = [
        ("grpc.max_receive_message_length", protocol.PUT_MAX_BYTES),
        ("grpc.so_reuseport", 0),
        # A host that is cut off must not go on being handed work.
        ("grpc.keepalive_time_ms", protocol.KEEPALIVE_MS),
        ("grpc.keepalive_timeout_ms", protocol.KEEPALIVE_MS),
        ("grpc.http2.ping_timeout_ms", protocol.KEEPALIVE_MS),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.http2.min_ping_interval_without_data_ms", protocol.KEEPALIVE_MS // 2),
        ("grpc.keepalive_permit_without_calls", 1),
    ]
    server = grpc.aio.server(handlers=[_CertificateCheck(authority, duties)], options=options)
    try:
        server.add_secure_port(address, _credentials(authority.folder_of(GATE)))
    except RuntimeError:
        raise Conflict(
            f"The gate cannot listen at {address}.",
            "Give [gate] a free port, and a host that is this machine's own.",
        ) from None
    return server


def _credentials(folder: Path) -> grpc.ServerCredentials:
    """Each new connection is shown the certificate that is on disk then."""
    shown = Identity.read(folder)

    def configuration() -> grpc.ServerCertificateConfiguration:
        return grpc.ssl_server_certificate_configuration([(shown.pem, shown.pem)], shown.authority)

    def if_renewed() -> Any:
        nonlocal shown
        before, shown = shown, Identity.read(folder)
        return None if shown == before else configuration()

    return grpc.dynamic_ssl_server_credentials(configuration(), if_renewed, True)


class _CertificateCheck(grpc.GenericRpcHandler):
    def __init__(self, authority: Authority, duties: Mapping[Duty, Methods]) -> None:
        self._authority = authority
        self._duties = duties

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any]":
        async def handle(body: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
            began, outcome = time.monotonic(), "failed"
            try:
                reply = await self._answer(details.method, body, context)
                outcome = "ok"
                return reply
            except (Refused, DecodeError) as error:
                outcome = "refused"
                _log.warning("refused", extra={"facts": {"method": details.method[:200]}})
                await context.abort(grpc.StatusCode.PERMISSION_DENIED, str(error))
            except RPCError as error:
                await context.abort(_STATUS_OF[error.status], error.status.name)
            except Unavailable as error:
                await context.abort(grpc.StatusCode.UNAVAILABLE, error.cause)
            finally:
                # A caller may make up any number of names.
                known = any(details.method in methods for methods in self._duties.values())
                facts = {"rpc.method": details.method if known else "other", "outcome": outcome}
                measure("human42.gate.call.duration", time.monotonic() - began, facts)

        return grpc.unary_unary_rpc_method_handler(handle)

    async def _answer(
        self, method: str, body: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]"
    ) -> bytes:
        (pem,) = context.auth_context()["x509_pem_cert"]
        issued = self._admit(pem)
        if (work := self._duties.get(issued.duty, {}).get(method)) is None:
            raise Refused("This certificate may not make that call.")
        headers: dict[str, Any] = dict(context.invocation_metadata() or ())
        token = headers.get(protocol.TOKEN_HEADER, b"")
        reply = await work(GateRequest(issued.name, body, token, context.time_remaining()))
        # A long poll may have outlasted its certificate.
        self._admit(pem)
        return reply

    def _admit(self, pem: bytes) -> Issued:
        issued = self._authority.issued().get(_serial_of(pem))
        if issued is None or issued.revoked or issued.expires_at < datetime.now(UTC):
            raise Refused("The certificate is revoked or has expired.")
        return issued
