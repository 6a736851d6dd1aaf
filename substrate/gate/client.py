"""How another host reaches the gate."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Final

import grpc
from temporalio.api.common.v1 import Payload

from contract.chain import sha256_hex
from substrate.gate import protocol
from substrate.gate.identity import GATE_NAME, Identity

_TIMEOUT_SECONDS: Final = 10
_PART_SECONDS: Final = 120
_PUT_PART_BYTES: Final = protocol.PUT_MAX_BYTES - 10_000
_CACHED_BLOBS: Final = 1000


def open_channel(address: str, identity: Identity) -> grpc.aio.Channel:
    credentials = grpc.ssl_channel_credentials(identity.authority, identity.pem, identity.pem)
    options = [
        ("grpc.ssl_target_name_override", GATE_NAME),
        ("grpc.max_receive_message_length", protocol.MESSAGE_MAX_BYTES),
        ("grpc.keepalive_time_ms", protocol.KEEPALIVE_MS),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.max_reconnect_backoff_ms", 2000),
        ("grpc.enable_http_proxy", 0),
    ]
    return grpc.aio.secure_channel(address, credentials, options)


class Blobs:
    """Each call is made under the token of the task that needs it."""

    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._channel = channel
        self._cache: OrderedDict[str, bytes] = OrderedDict()

    async def get(self, token: bytes, digest: str) -> bytes:
        content = self._cache.get(digest) or await self._call(
            protocol.GET_BLOB, token, digest.encode()
        )
        self._keep(digest, content)
        return content

    async def put(self, token: bytes, content: bytes) -> str:
        await self._call(protocol.PUT_BLOB, token, content)
        self._keep(digest := sha256_hex(content), content)
        return digest

    async def get_parts(self, token: bytes, digests: Sequence[str]) -> bytes:
        """A workload's files are private, so none stays in the cache."""
        parts = [
            self._cache.pop(digest, b"")
            or await self._call(protocol.GET_BLOB, token, digest.encode(), _PART_SECONDS)
            for digest in digests
        ]
        return b"".join(parts)

    async def put_parts(self, token: bytes, content: bytes) -> list[str]:
        starts = range(0, len(content), _PUT_PART_BYTES)
        parts = (content[start : start + _PUT_PART_BYTES] for start in starts)
        return [
            (await self._call(protocol.PUT_BLOB, token, part, _PART_SECONDS)).decode()
            for part in parts
        ]

    async def confirm_start(self, token: bytes) -> None:
        """Raises if the owner has held the runner since the task was handed out."""
        await self._call(protocol.ASK_LEAVE, token, b"")

    def take_enclosed(self, headers: Mapping[str, Payload]) -> None:
        for name, enclosed in headers.items():
            if name.startswith(protocol.ENCLOSED):
                self._keep(name.removeprefix(protocol.ENCLOSED), enclosed.data)

    def _keep(self, digest: str, content: bytes) -> None:
        if len(content) <= protocol.SMALL_BLOB_MAX_BYTES:
            self._cache[digest] = content
            self._cache.move_to_end(digest)
            if len(self._cache) > _CACHED_BLOBS:
                self._cache.popitem(last=False)

    async def _call(
        self, method: str, token: bytes, body: bytes, seconds: float = _TIMEOUT_SECONDS
    ) -> bytes:
        metadata = grpc.aio.Metadata((protocol.TOKEN_HEADER, token))
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(method)
        return await call(body, metadata=metadata, timeout=seconds, wait_for_ready=True)
