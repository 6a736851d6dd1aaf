import pytest
from pydantic import ValidationError

from substrate.settings.schema import Settings

SITE = {"name": "site", "forge": "github", "repository": "ada/site", "token_file": "site.key"}


@pytest.mark.parametrize(
    ("keys", "api_url", "address"),
    [
        ({}, "https://api.github.com", "https://github.com/ada/site"),
        (
            {"url": "https://github.com/ada/site"},
            "https://api.github.com",
            "https://github.com/ada/site",
        ),
        ({"url": "https://git.test/"}, "https://git.test/api/v3", "https://git.test/ada/site"),
        (
            {"forge": "gitea", "url": "https://git.test/code/api/v1"},
            "https://git.test/code/api/v1",
            "https://git.test/code/ada/site",
        ),
    ],
)
def test_a_token_goes_only_to_the_server_that_was_named(keys, api_url, address):
    (listed,) = Settings(repositories=[SITE | keys]).repositories
    assert listed.access.api_url == api_url
    assert listed.access.address == address


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({"repositories": [SITE | {"forge": "gitea"}]}, "needs url"),
        ({"repositories": [SITE | {"api_url": "https://git.test/api/v3"}]}, "needs url"),
        ({"repositories": [SITE | {"url": "http://git.test"}]}, "use https"),
        ({"repositories": [SITE | {"base": "human42/digests"}]}, "cannot be under"),
        ({"repositories": [SITE | {"base": "--upload-pack=x"}]}, "branch's name"),
        ({"repositories": [SITE | {"verify": [" "]}]}, "shell command"),
        ({"repositories": [SITE, SITE | {"repository": "ada/b"}]}, "same name"),
        ({"repositories": [SITE, SITE | {"name": "b", "repository": "Ada/site"}]}, "twice"),
        (
            {"repositories": [SITE], "github": {"repository": "ada/site", "token_file": "a"}},
            "also the mirror",
        ),
        ({"gitea": {"url": "http://git.test", "repository": "a/b", "token_file": "a"}}, "https"),
    ],
)
def test_a_setting_that_would_endanger_a_token_or_a_base_is_refused(given, told):
    with pytest.raises(ValidationError, match=told):
        Settings(**given)
