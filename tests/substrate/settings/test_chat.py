from datetime import datetime
from pathlib import Path

import pytest

from substrate.chat import requirements
from substrate.settings.loading import BadConfig, settings_of
from substrate.settings.schema import Settings

TELEGRAM = '[chat.telegram]\ntoken_file = "t"\n'
SLACK = '[chat.slack]\ntoken_file = "t"\napp_token_file = "a"\n'
MATRIX = '[chat.matrix]\ntoken_file = "t"\nhomeserver = "https://m.test/"\nowner = "@a:m.test"\n'


def read(config):
    return settings_of(config, Path("config.toml"))


def test_ids_and_times_are_read_as_people_type_them_and_reach_the_broker_unchanged():
    settings = read(
        f'{TELEGRAM}owner = 1001\nrooms = -100500\n{SLACK}owner = " u012ab"\n{MATRIX}'
        '[quiet_hours]\nstart = 22\nend = "7:30"\ntimezone = "america/new york"'
    )
    telegram, slack, matrix = settings.chat.accounts
    assert (telegram.owner, telegram.rooms, slack.owner) == ("1001", ("-100500",), "U012AB")
    assert matrix.homeserver == "https://m.test"
    assert Settings.model_validate_json(settings.model_dump_json(by_alias=False)) == settings
    times = "01-15T02:59", "01-15T03:00", "01-15T12:29", "01-15T12:30", "07-15T02:00"
    quiet = [settings.quiet_hours.cover(datetime.fromisoformat(f"2031-{t}Z")) for t in times]
    assert quiet == [False, True, True, False, True]


@pytest.mark.parametrize(
    ("config", "told"),
    [
        (f'{TELEGRAM}owner = "@me"', "number, not a name"),
        (f"{TELEGRAM}owner = 1\nrooms = [100500]", "minus sign"),
        (f"{TELEGRAM}owner = 1\nroom = 1", "Did you mean 'rooms'"),
        (f'{TELEGRAM}owner = 1\napi_url = "http://bots.test"', "use https"),
        (f'{SLACK}owner = "U01"\nrooms = ["general"]', "channel's ID"),
        (f'{SLACK}owner = "ursula"', "member ID"),
        (f'{MATRIX}rooms = ["#mind:m.test"]', "not an alias"),
        ('[quiet_hours]\nstart = "10pm"\nend = 7', "24-hour clock"),
        ("[quiet_hours]\nstart = 07:00:00\nend = 7", "the same time"),
        ('[quiet_hours]\nstart = 1\nend = 7\ntimezone = "Lisbon"', "Europe/Lisbon"),
    ],
)
def test_a_mistake_is_named(config, told):
    with pytest.raises(BadConfig, match=told):
        read(config)


def test_a_missing_library_comes_with_the_command_that_installs_it(monkeypatch, tmp_path):
    monkeypatch.setitem(requirements.LIBRARIES, "matrix", "not_installed")
    chat = read(f"{TELEGRAM}owner = 1\n{MATRIX}").chat
    no_token, no_library = requirements.unusable_accounts(chat, tmp_path)
    assert "chat.telegram.token_file is missing" in no_token
    assert "-m pip install 'human42[matrix]'" in no_library
