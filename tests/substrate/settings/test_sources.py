import re
from pathlib import Path

import pytest

from substrate.settings.loading import BadConfig, settings_of
from substrate.settings.schema import Settings
from tests.support.world import section

FEED = {"name": "news", "kind": "feed", "url": "https://example.org/feed?format=rss"}
MAIL = FEED | {"kind": "imap", "url": "imaps://example.org/", "user": "u", "secret_file": "k"}
FORGE = {"name": "ideas", "kind": "github", "repository": "ada/mind", "label": "idea"}


def read(*sources):
    return settings_of("".join(section("[sources]", each) for each in sources), Path("config.toml"))


def test_settings_work_as_people_type_them_and_reach_each_process_unchanged():
    settings = read(
        FEED | {"name": "News", "kind": " RSS", "daily_limit": "3", "thought_kind": "Question"},
        MAIL | {"name": "post", "senders": "Ada@Example.org "},
    )
    feed, mail = settings.sources
    assert (feed.name, feed.kind, feed.daily_limit) == ("news", "feed", 3)
    assert (feed.thought_kind, mail.senders) == ("question", ("ada@example.org",))
    assert Settings.model_validate_json(settings.model_dump_json(by_alias=False)) == settings


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (FEED | {"kind": "gitlab"}, "'github', 'gitea' or 'webhook'"),
        (FEED | {"name": "ada@example.org"}, "letters, digits and dashes"),
        (FEED | {"url": "example.org/feed"}, "write url as https://"),
        (FEED | {"url": "file:///feed.xml"}, "write url as https://"),
        (FEED | {"url": "https://example.org:port/"}, "write url as https://"),
        (FEED | {"url": "https://ada:" + "hunter2@example.org"}, "take the login out"),
        (FEED | {"url": "http://example.org", "secret_file": "k"}, "must use https"),
        (FEED | {"user": "ada"}, "user needs a secret_file"),
        (FEED | {"label": "idea"}, "has no use for label"),
        (FEED | {"dayly_limit": 3}, "Did you mean 'daily_limit'?"),
        (FEED | {"daily_limit": True}, "write a number"),
        (FEED | {"kind": "imap"}, "needs user and secret_file"),
        (MAIL | {"url": "imaps://example.org/Ideas"}, "give the folder as folder"),
        (MAIL | {"folder": "a\r\nb"}, "one line"),
        (MAIL | {"senders": ["example.org"]}, "@example.org for a domain"),
        (FORGE | {"url": "https://github.com/ada/mind"}, "leave url out"),
        (FORGE | {"label": "a,b"}, "one label"),
        (FORGE | {"kind": "gitea"}, "needs url"),
        ({"name": "hook", "kind": "webhook"}, "needs secret_file"),
    ],
)
def test_a_mistake_is_named(source, said):
    with pytest.raises(BadConfig, match=said) as raised:
        read(source)
    assert "hunter2" not in str(raised.value)


def test_two_sources_cannot_share_a_name():
    with pytest.raises(BadConfig, match="same name"):
        read(FEED, FORGE | {"name": "NEWS"})


def test_the_manuals_examples_are_valid():
    page = (Path(__file__).parents[3] / "docs" / "sources.md").read_text()
    examples = "".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL))
    kinds = {source.kind for source in settings_of(examples, Path("sources.md")).sources}
    assert kinds == {"feed", "imap", "github", "gitea", "webhook"}
