"""Writing past the transports, on both kinds of event loop, and pings among diffs."""

import asyncio
import fcntl
import os
import socket
from contextlib import ExitStack

import pytest
import uvloop
from uvicorn import Config
from uvicorn.server import ServerState
from websockets.protocol import State

from api import server
from api.live.fan_out import FanOut

on_each_loop = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])


async def connected(stack):
    ours, theirs = socket.socketpair()
    stack.enter_context(theirs).setblocking(False)
    loop = asyncio.get_running_loop()
    transport, _ = await loop.connect_accepted_socket(asyncio.Protocol, ours)
    stack.callback(transport.abort)
    return transport, theirs


async def received(peer, size):
    data = b""
    while len(data) < size:
        data += await asyncio.get_running_loop().sock_recv(peer, size - len(data))
    return data


@on_each_loop
def test_what_a_socket_cannot_take_follows_in_order_and_a_lost_peer_harms_nobody(run):
    async def scenario():
        with ExitStack() as stack:
            sockets, pairs = FanOut(), [await connected(stack) for _ in range(2)]
            for transport, _ in pairs:
                stack.enter_context(sockets.including(transport))
            (lost, lost_peer), (slow, peer) = pairs
            lost_peer.close()
            large = os.urandom(1_000_000)
            sockets.write(large)
            assert slow.get_write_buffer_size() > 0
            # This makes room in the kernel, while the transport still holds the rest.
            start = peer.recv(len(large))
            sockets.write(b"end")
            assert start + await received(peer, len(large) + 3 - len(start)) == large + b"end"
            assert lost.is_closing()

    run(scenario())


@on_each_loop
def test_a_descriptor_that_was_closed_and_reused_gets_nothing_and_stays_open(run):
    async def scenario():
        with ExitStack() as stack:
            (transport, peer), sockets = await connected(stack), FanOut()
            other, other_peer = map(stack.enter_context, socket.socketpair())
            number = transport.get_extra_info("socket").fileno()
            with sockets.including(transport):
                transport.abort()
                assert await asyncio.get_running_loop().sock_recv(peer, 1) == b""
                reused = socket.socket(fileno=fcntl.fcntl(other, fcntl.F_DUPFD, number))
                sockets.write(b"not yours")
            stack.enter_context(reused).send(b"own")
            assert (other_peer.recv(100), len(sockets)) == (b"own", 0)

    run(scenario())


async def test_pings_are_fewer_while_diffs_flow_and_never_stop():
    with ExitStack() as stack:
        (transport, peer), diffs = await connected(stack), []
        wire = server._FrameSocket(Config(print, log_config=None), ServerState(), {})
        wire.transport, wire.conn.state = transport, State.OPEN
        wire.open(b"", diffs.__len__)

        def is_pinged(*, after_a_diff):
            diffs.extend([None] * after_a_diff)
            wire.send_keepalive_ping()
            wire.stop_keepalive()
            try:
                return peer.recv(100).startswith(b"\x89")
            except BlockingIOError:
                return False

        assert [is_pinged(after_a_diff=True) for _ in range(6)] == [False, False, True] * 2
        assert [is_pinged(after_a_diff=False) for _ in range(2)] == [True, True]
