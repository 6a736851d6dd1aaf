from types import SimpleNamespace

from substrate.chat import pace


async def test_a_room_gets_a_short_burst_and_then_one_message_in_each_gap(monkeypatch):
    clock, sent = SimpleNamespace(at=0), []

    async def sleep(seconds):
        clock.at += max(seconds, 0)

    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: clock.at))
    monkeypatch.setattr(pace, "asyncio", SimpleNamespace(sleep=sleep))
    rooms = pace.Pace()
    for room in "aaaaab":
        await rooms.wait(room, 3)
        sent.append(clock.at)
    assert sent == [0, 0, 0, 3, 6, 6]
