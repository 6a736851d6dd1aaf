"""Things that stand between a client and its server, each on loopback."""

import asyncio
import struct
from contextlib import asynccontextmanager, suppress

import grpc

_SSL_REQUEST = 80_877_103


async def pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65_536):
            writer.write(data)
    writer.close()


@asynccontextmanager
async def _relay(greet, to_port):
    """`greet` talks to each client first, and returns what the server is then sent."""

    async def relay(reader, writer):
        first = await greet(reader, writer)
        behind_reader, behind_writer = await asyncio.open_connection("127.0.0.1", to_port)
        behind_writer.write(first)
        await asyncio.gather(pipe(reader, behind_writer), pipe(behind_reader, writer))

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()


@asynccontextmanager
async def cuttable(to_port):
    """Once the event is set it passes nothing on and closes nothing, like a forgetful firewall."""
    cut = asyncio.Event()

    async def relay(reader, writer):
        behind_reader, behind_writer = await asyncio.open_connection("127.0.0.1", to_port)
        answering = asyncio.create_task(pipe(behind_reader, writer))
        with suppress(OSError):
            while data := await reader.read(65_536):
                if not cut.is_set():
                    behind_writer.write(data)
        behind_writer.close()
        await answering

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], cut


@asynccontextmanager
async def socks_proxy(to_port):
    """SOCKS 5, by RFC 1928. It notes the host that is asked for, and goes to `to_port` anyway."""
    asked_for = []

    async def greet(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\x05\x00")
        length = (await reader.readexactly(5))[4]
        asked_for.append((await reader.readexactly(length + 2))[:-2].decode())
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        return b""

    async with _relay(greet, to_port) as port:
        yield port, asked_for


@asynccontextmanager
async def pooler(to_port, tenant):
    """As hosted poolers do, it takes only `user.tenant`, and passes on the user alone."""

    async def greet(reader, writer):
        length, code = struct.unpack("!II", await reader.readexactly(8))
        if code == _SSL_REQUEST:
            writer.write(b"N")
            return await greet(reader, writer)
        given = await reader.readexactly(length - 8)
        ending = f".{tenant}\0".encode()
        passed = given.replace(ending, b"\0") if ending in given else b"user\0no tenant\0\0"
        return struct.pack("!II", len(passed) + 8, code) + passed

    async with _relay(greet, to_port) as port:
        yield port


@asynccontextmanager
async def hosted_temporal(address, key):
    """Like Temporal Cloud, it demands an API key and lets no client change the namespace."""

    class Front(grpc.GenericRpcHandler):
        def service(self, details):
            async def pass_on(request, context):
                if ("authorization", f"Bearer {key}") not in details.invocation_metadata:
                    await context.abort(grpc.StatusCode.UNAUTHENTICATED, "Request unauthorized.")
                if "OperatorService" in details.method or "UpdateNamespace" in details.method:
                    await context.abort(grpc.StatusCode.PERMISSION_DENIED, "Request unauthorized.")
                try:
                    calling = behind.unary_unary(details.method)
                    return await calling(request, timeout=context.time_remaining())
                except grpc.aio.AioRpcError as error:
                    await context.abort(error.code(), error.details())

            return grpc.unary_unary_rpc_method_handler(pass_on)

    async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as behind:
        server = grpc.aio.server(handlers=[Front()])
        port = server.add_insecure_port("127.0.0.1:0")
        await server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            await server.stop(0)
