from urllib.parse import parse_qsl, urlsplit

import pytest

from substrate.settings.sources import Source
from substrate.sources import forges
from substrate.sources.items import SourceFailed
from substrate.sources.polling import poll_here
from tests.support.gitea import gitea
from tests.support.outside import WebService, saved
from tests.support.sources import Feed, texts

IDEAS = {"name": "ideas", "repository": "first/town", "label": "good idea"}


class GitHubIssues(WebService):
    """Lists issues as GitHub does: the newest first, in pages, with pull requests among them."""

    def __init__(self, count, pages_at):
        super().__init__()
        self.pages_at = pages_at
        self.issues = [
            {"number": n, "title": f"Issue {n}", "body": None, "labels": [{"name": "Good Idea"}]}
            for n in range(count, 0, -1)
        ]

    def answer(self, asked):
        self.taken.append(asked)
        address = urlsplit(asked.path)
        query = dict(parse_qsl(address.query))
        assert address.path == "/repos/first/town/issues"
        assert (query["state"], query["labels"]) == ("open", "good idea")
        size = min(int(query.get("per_page", 30)), 100)
        end = size * int(query.get("page", 1))
        more = {"Link": f'<{self.pages_at}/next>; rel="next"'} if end < len(self.issues) else {}
        return 200, more, self.issues[end - size : end]


def poll(home, **keys):
    return poll_here(Source(**IDEAS | keys), home, None)


def test_githubs_pages_are_read_by_number_and_its_pull_requests_left(tmp_path, monkeypatch):
    with WebService() as other, GitHubIssues(200, other.url) as github:
        github.issues[0]["pull_request"] = {"url": other.url}
        github.issues[-1]["body"] = "<!-- Say why -->\r\nFor shade"
        keys = {"kind": "github", "url": github.url + "/"}
        found = texts(poll(tmp_path, **keys, secret_file=saved(tmp_path, "key", "hunter2")).items)
        assert (len(found), found[0], found[-1]) == (199, "Issue 1\n\nFor shade", "Issue 199")
        assert [each.headers["Authorization"] for each in github.taken] == ["Bearer hunter2"] * 2
        assert other.taken == []
        monkeypatch.setattr(forges, "PAGES_MAX", 1)
        with pytest.raises(SourceFailed, match="fewer issues"):
            poll(tmp_path, **keys)


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("Trees <!-- say\nwhy --> for shade", "Trees for shade"),
        ("Trees\n<!-- never closed\nand so hidden", "Trees"),
        ("Allow <!-- in titles, please", "Allow <!-- in titles, please"),
        ("Keep `<!-- this -->` as it is", "Keep `<!-- this -->` as it is"),
    ],
)
def test_only_a_comment_that_the_forge_hides_is_left_out(tmp_path, body, shown):
    with GitHubIssues(1, "") as github:
        github.issues[0]["body"] = body
        assert texts(poll(tmp_path, kind="github", url=github.url).items) == [f"Issue 1\n\n{shown}"]


def test_the_same_repository_and_number_on_another_host_is_another_item(tmp_path):
    with GitHubIssues(1, "") as first, GitHubIssues(1, "") as second:
        here, again, there = (
            poll(tmp_path, kind="github", url=each.url).items[0].key
            for each in (first, first, second)
        )
    assert here == again != there


def test_a_server_that_is_no_forge_is_named(tmp_path):
    with Feed() as feed, pytest.raises(SourceFailed, match="not a list of issues"):
        poll(tmp_path, kind="gitea", url=feed.url)


@pytest.mark.slow
def test_a_real_giteas_labelled_issues_are_read(tmp_path):
    with gitea() as forge:
        forge.post("user/repos", name="town", private=True)
        token = forge.post("users/first/tokens", name="mind", scopes=["read:issue"])["sha1"]
        label = forge.post("repos/first/town/labels", name="good idea", color="#00aa00")["id"]
        forge.post("repos/first/town/issues", title="Labelled later")
        forge.post("repos/first/town/issues", title="Closed", labels=[label], closed=True)
        # The server gives three to a page, however many are asked for.
        for number in range(4):
            forge.post(
                "repos/first/town/issues", title=f"Idea {number}", body="Why", labels=[label]
            )
        keys = {"kind": "gitea", "url": forge.url, "secret_file": saved(tmp_path, "key", token)}

        ideas = [f"Idea {number}\n\nWhy" for number in range(4)]
        for written in ({}, {"label": "Good Idea"}, {"url": f"{forge.url}/api/v1/"}):
            assert texts(poll(tmp_path, **keys | written).items) == ideas
        forge.post("repos/first/town/issues/1/labels", labels=[label])
        assert texts(poll(tmp_path, **keys).items) == ["Labelled later", *ideas]

        misspelt = poll(tmp_path, **keys, label="god idea")
        assert misspelt.summary == "It has 0 open issues with the label 'god idea'."
        with pytest.raises(SourceFailed, match="A private one needs a token"):
            poll(tmp_path, **keys | {"secret_file": None})
        with pytest.raises(SourceFailed, match="answered 401"):
            poll(tmp_path, **keys | {"secret_file": saved(tmp_path, "wrong", "0" * 40)})
