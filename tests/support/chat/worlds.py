"""The stand-ins, as a whole world's chat accounts."""

from contextlib import contextmanager

from tests.support.chat.discord import Discord
from tests.support.chat.slack import Slack
from tests.support.chat.telegram import Telegram
from tests.support.world import eventually, section


@contextmanager
def stand_ins():
    with Telegram() as telegram, Slack() as slack, Discord() as discord:
        yield telegram, slack, discord


def chat_config(home, platforms, rooms=lambda platform: [platform.shared]):
    return "".join(
        section(f"chat.{each.name}", each.settings(home, rooms=rooms(each))) for each in platforms
    )


def until_answering(platforms, world):
    """By then each room's place is on record, so nothing that is said from now on can be missed."""
    listening = "SELECT 1 FROM chat_connections WHERE state = 'listening'"
    eventually(lambda: len(world.sql(listening)) == len(platforms))
    for platform in platforms:
        platform.say("!id")
    eventually(lambda: all(platform.posts for platform in platforms))


def answers(platform, message):
    return [post for post in platform.posts if post.reply_to == message]
