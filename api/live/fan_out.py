"""Writes the same bytes to many sockets, at little more than the cost of the system calls."""

import socket
from asyncio import Transport
from collections.abc import Iterator
from contextlib import contextmanager


class FanOut:
    """Bytes go straight to a socket, and only those that it cannot take wait in its transport."""

    def __init__(self) -> None:
        self._transports: dict[socket.socket, Transport] = {}

    def __len__(self) -> int:
        return len(self._transports)

    @contextmanager
    def including(self, transport: Transport) -> Iterator[None]:
        """It must be plain TCP. The descriptor stays the transport's to close."""
        if transport.is_closing():
            yield
            return
        direct = socket.socket(fileno=transport.get_extra_info("socket").fileno())
        self._transports[direct] = transport
        try:
            direct.setblocking(False)
            yield
        finally:
            del self._transports[direct]
            direct.detach()

    def write(self, data: bytes) -> None:
        # Checked in a pass of their own, since each system call leaves the caches cold.
        clear = []
        for direct, transport in self._transports.items():
            # A closed transport's descriptor may be another connection's by now.
            if transport.is_closing():
                continue
            if transport.get_write_buffer_size():
                transport.write(data)
            else:
                clear.append(direct)
        size = len(data)
        for direct in clear:
            try:
                sent = direct.send(data)
            except OSError:
                # The transport meets the same trouble, and knows what to do about it.
                sent = 0
            if sent < size:
                self._transports[direct].write(data[sent:])
