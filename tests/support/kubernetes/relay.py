"""A relay in front of a test cluster's API server, which breaks connections on demand."""

import asyncio
from contextlib import asynccontextmanager, suppress


class Relay:
    def __init__(self, port):
        self._target = port
        self.down = False
        # In each direction, the first connection that carries this much is cut.
        self.cut_after_bytes = {}

    async def carry(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)

        async def pump(direction, source, target):
            carried = 0
            with suppress(OSError):
                while (block := await source.read(1 << 16)) and not self.down:
                    carried += len(block)
                    if carried > self.cut_after_bytes.get(direction, carried):
                        del self.cut_after_bytes[direction]
                        break
                    target.write(block)
                    await target.drain()
            writer.transport.abort()
            far_writer.transport.abort()

        await asyncio.gather(pump("in", reader, far_writer), pump("out", far_reader, writer))


@asynccontextmanager
async def relay_to(port):
    relay = Relay(port)
    async with await asyncio.start_server(relay.carry, "127.0.0.1", 0) as server:
        relay.address = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield relay
