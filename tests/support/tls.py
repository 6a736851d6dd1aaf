"""The embedded Temporal has no TLS, so this stands in front of it and demands a certificate."""

import asyncio
import ssl
import threading
from contextlib import contextmanager

from human42.stack.ports import free_port
from tests.support.proxies import pipe


@contextmanager
def behind_mutual_tls(address, certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate / "ca.pem")
    context.load_cert_chain(certificate / "identity.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    port, listening, done = free_port(), threading.Event(), threading.Event()

    async def relay(reader, writer):
        behind_reader, behind_writer = await asyncio.open_connection(*address.split(":"))
        await asyncio.gather(pipe(reader, behind_writer), pipe(behind_reader, writer))

    async def serve():
        server = await asyncio.start_server(relay, "127.0.0.1", port, ssl=context)
        listening.set()
        await asyncio.to_thread(done.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    listening.wait()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        done.set()
        thread.join()
