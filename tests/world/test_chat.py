"""Chat in a whole world that keeps being killed."""

import random
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.support.chat.worlds import answers, chat_config, stand_ins, until_answering
from tests.support.load import small_roster
from tests.support.world import NO_LIMITS, World, eventually, scripted_config

# A room takes an answer only every few seconds.
ROOMS = 30
VICTIMS = ("broker", "postgres", "broker", "everything", "broker")


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.long
@pytest.mark.parametrize(("messages", "kills"), [(60, 2), (1000, 20)])
def test_no_message_is_lost_or_run_twice_across_kills(tmp_path, provider, messages, kills):
    print("seed", seed := random.randrange(10**6))
    chance, sent = random.Random(seed), {}

    def rooms(platform):
        return [platform.room_number(number) for number in range(ROOMS)]

    def send(count):
        for _ in range(count):
            platform, words = chance.choice(platforms), f"Message {len(sent)}"
            where = {"author": platform.member, "room": chance.choice(rooms(platform))}
            sent[words] = platform, platform.say(f"!think {words}", **where)

    def answered():
        return sum(bool(answers(*each)) for each in sent.values())

    small_roster(tmp_path)
    with stand_ins() as platforms:
        config = scripted_config(provider) + chat_config(tmp_path, platforms, rooms)
        with World(tmp_path, config, **NO_LIMITS) as world:
            until_answering(platforms, world)
            checks = world.command("doctor")["checks"]
            for platform in platforms:
                assert [c["result"] for c in checks if c["name"] == platform.name] == ["ok"] * 2
            # A message that ran twice would then join its own thought, which is still open.
            platforms[0].say("/pause 2h")
            eventually(lambda: world.events(type="mind.paused"))

            share = messages // kills // 2
            for number in range(kills):
                # The kill falls while some of these are stored, some running and some answered.
                wanted = len(sent) + chance.randint(1, share // 2)
                send(share)
                eventually(lambda wanted=wanted: answered() >= wanted, every=0.005)
                if (victim := VICTIMS[number % len(VICTIMS)]) == "everything":
                    world.kill_everything()
                else:
                    with suppress(psutil.NoSuchProcess):
                        world.process(victim).kill()
                send(share)
                if victim == "everything":
                    world.start()
                eventually(lambda: answered() == len(sent), 200)

            taken = "SELECT body FROM texts JOIN thoughts ON text_id = texts.id"
            assert Counter(body for (body,) in world.sql(taken)) == Counter(list(sent))
            assert len(sent) == messages
            assert world.events(type="thought.joined") == []
            assert len(world.events(type="mind.paused")) == 1
            assert "s3cret" not in world.logs()
            repeated = Counter(p.name for p, m in sent.values() if len(answers(p, m)) > 1)
            print("answers that were posted twice:", dict(repeated))
            assert set(repeated) <= {"telegram"}
