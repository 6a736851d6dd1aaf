"""Which releases may run a world, and how a commit and its libraries get into one."""

import hashlib
from base64 import urlsafe_b64encode

import pytest

from contract.deploys import CheckRun
from contract.errors import Conflict, Forbidden, InvalidRequest, NotFound, Unavailable
from substrate.git.commands import git
from substrate.releases.libraries import Needs, link_library
from substrate.releases.source import check_out, fetch_commit, repository_of
from substrate.releases.store import Releases
from tests.support.releases import COMMIT, commit, scripted_release


@pytest.fixture
def releases(tmp_path):
    scripted_release(tmp_path, "one")
    return Releases(tmp_path)


def test_a_withdrawn_commit_is_refused_until_it_is_attested_again(releases):
    assert releases.require_fit("one").commit == COMMIT
    releases.withdraw(COMMIT[:7].upper())
    with pytest.raises(Forbidden, match="withdrawn"):
        releases.require_fit("one")
    releases.attest(COMMIT)
    assert releases.require_fit("one").commit == COMMIT


def test_only_one_attested_commit_is_withdrawn_at_a_time(releases):
    releases.attest(COMMIT[:-1] + "0")
    for typed, error in (
        ("main", InvalidRequest),
        ("1234567", NotFound),
        ("abababa", InvalidRequest),
    ):
        with pytest.raises(error):
            releases.withdraw(typed)
    assert [each.withdrawn_at for each in releases.attestations()] == [None, None]


@pytest.mark.parametrize("change", ["edit", "add", "link", "unseal"])
def test_a_release_whose_files_changed_is_refused(releases, change):
    environment = releases.environment("one")
    (environment / "__pycache__").mkdir()
    (environment / "__pycache__" / "written.pyc").touch()
    releases.require_fit("one")
    {
        "edit": lambda: releases.python("one").write_text("#!/bin/sh\n"),
        "add": lambda: (environment / "extra.pth").touch(),
        "link": lambda: (environment / "lib").symlink_to("/usr/lib"),
        "unseal": lambda: (releases.folder("one") / "seal.json").unlink(),
    }[change]()
    with pytest.raises(Forbidden, match="was changed after it was installed"):
        releases.require_fit("one")


@pytest.mark.parametrize("statuses", [(), (0, 1), (None,)])
def test_a_release_that_has_not_passed_every_check_is_refused(tmp_path, statuses):
    checks = [CheckRun(command="test", status=status, took_ms=1) for status in statuses]
    scripted_release(tmp_path, "one", checks=checks)
    with pytest.raises(Forbidden, match="has not passed its checks"):
        Releases(tmp_path).require_fit("one")


def test_a_name_cannot_lead_out_of_the_folder_of_releases(releases):
    with pytest.raises(Conflict, match="not the name of a release"):
        releases.require_fit("../../deploys/planted")


def test_a_commit_is_checked_out_with_its_own_files_whatever_replaces_it(tmp_path):
    read = commit(repository := tmp_path / "repository", {"a.txt": "read"})
    git(repository, "replace", read, commit(repository, {"a.txt": "unread"}))
    (repository / "a.txt").write_text("uncommitted")
    assert fetch_commit(str(repository), read[:10], tmp_path / "copy").id == read
    check_out(tmp_path / "copy", read)
    assert (tmp_path / "copy" / "a.txt").read_text() == "read"


def test_what_names_no_commit_or_repository_is_refused(tmp_path):
    commit(repository := tmp_path / "repository", {"a.txt": ""})
    for number, revision in enumerate(("nope", "--all", "^main", "main:a.txt")):
        with pytest.raises(NotFound, match="has no commit"):
            fetch_commit(str(repository), revision, tmp_path / str(number))
    with pytest.raises(Unavailable, match="could not be cloned"):
        fetch_commit(str(tmp_path / "missing"), "main", tmp_path / "copy")
    with pytest.raises(InvalidRequest) as refused:
        repository_of("https://me:hunter2@forge.example/human42")
    assert "hunter2" not in str(refused.value)


def install(site, name, version, requires=()):
    content = f"VERSION = '{version}'\n".encode()
    digest = urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    (info := site / f"{name}-{version}.dist-info").mkdir(parents=True)
    (site / f"{name}.py").write_bytes(content)
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{needs}")
    (info / "RECORD").write_text(f"{name}.py,sha256={digest},1\n{info.name}/METADATA,,\n")


def test_only_needed_unedited_libraries_at_their_pinned_versions_are_reused(tmp_path, monkeypatch):
    old, new = tmp_path / "old", tmp_path / "venv" / "site"
    install(old, "top", "1", ["under", "edited", "stale", "optional; extra == 'more'"])
    for name in ("under", "edited", "stale", "optional", "talk", "tool"):
        install(old, name, "1")
    (old / "edited.py").write_text("print('mine')")
    monkeypatch.syspath_prepend(old)
    (tmp_path / "pyproject.toml").write_text(
        '[project]\ndependencies = ["top"]\n[project.optional-dependencies]\n'
        'chat = ["talk"]\nmail = ["not-installed-here"]\ndev = ["tool"]\n'
    )
    pins = "top==1 under==1 edited==1 stale==2 optional==1 talk==1 tool==1"
    (tmp_path / "constraints.txt").write_text("\n".join(pins.split()))
    needs = Needs.of(tmp_path)
    assert (needs.extras([]), needs.extras(["dev"])) == (["chat"], ["chat", "dev"])
    with pytest.raises(InvalidRequest, match="no extra called 'chats'"):
        needs.extras(["chats"])
    for library in needs.at_hand(["chat"]):
        link_library(library, new, new.parent)
    assert sorted(path.stem for path in new.glob("*.py")) == ["talk", "top", "under"]
    assert (new / "top.py").samefile(old / "top.py")
