from contextlib import suppress

import pytest

from contract.errors import Human42Error, Unavailable
from substrate.git.bare_copy import BareCopy, TooManyChanges
from substrate.git.commands import GitFailed
from substrate.git.packs import pack_of, shown_as
from tests.chaos.faults import small_disk
from tests.support.workloads import git, repository


@pytest.fixture
def project(tmp_path):
    repository(folder := tmp_path / "project", {"removed": "in the past", "src/a": "1"})
    git(folder, "tag", "--annotate", "--message=First", "v1")
    (folder / "removed").unlink()
    return repository(folder, {"src/a": "2"})


def test_a_pack_holds_its_commit_and_none_of_the_history(project, tmp_path):
    copy = BareCopy.of(pack := pack_of(str(project), "HEAD"), tmp_path / "copy")
    assert copy.files(pack.commit) == ["src/a"]
    held = git(copy.folder, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype)")
    assert sorted(held.split()) == ["blob", "commit", "tree", "tree"]


def test_an_address_takes_any_revision_that_a_folder_does(project):
    first = git(project, "rev-parse", "HEAD~1")
    for location in (str(project), project.as_uri()):
        for revision in ("v1", "HEAD~1", "main^", first, first[:8]):
            assert pack_of(location, revision).commit == first
        assert pack_of(location, "HEAD").commit == git(project, "rev-parse", "HEAD")


def test_what_is_no_repository_or_no_commit_is_refused_with_its_cause(project, tmp_path):
    for location, revision, named in [
        (project / "src", "HEAD", "only a part of the repository"),
        (tmp_path / "none", "HEAD", "no folder"),
        (tmp_path, "HEAD", "not a git repository"),
        (project, "--all", "no commit '--all'"),
        (project.as_uri(), "nowhere", "could not fetch 'nowhere'"),
    ]:
        with pytest.raises(Human42Error, match=named):
            pack_of(str(location), revision)


def test_an_address_is_shown_without_its_password():
    assert shown_as("https://me:hunter2@forge.example/a.git") == "https://forge.example/a.git"


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", "../outside", "src/.GIT/config"])
def test_a_patch_cannot_name_a_path_outside_the_files(project, tmp_path, path):
    copy = BareCopy.of(pack := pack_of(str(project), "HEAD"), tmp_path / "copy")
    patch = f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"
    with pytest.raises(GitFailed, match="invalid path"):
        copy.patched(pack.commit, patch.encode(), "one")


def test_a_full_disk_is_not_blamed_on_the_patch(project, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    patch = b"--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+x\n"
    with small_disk(disk, megabytes=4) as is_mounted:
        if not is_mounted:
            pytest.skip("Only root may mount a small disk.")
        copy = BareCopy.of(pack := pack_of(str(project), "HEAD"), disk / "copy")
        with suppress(OSError):
            (disk / "ballast").write_bytes(bytes(5_000_000))
        with pytest.raises(Unavailable, match="is full") as raised:
            copy.patched(pack.commit, patch, "one")
        assert not isinstance(raised.value, GitFailed)
        (disk / "ballast").unlink()
        assert "new" in copy.files(copy.patched(pack.commit, patch, "one"))


def test_a_small_patch_of_a_huge_text_is_refused(project, tmp_path):
    copy = BareCopy.of(pack := pack_of(str(project), "HEAD"), tmp_path / "copy")
    repository(project, {"huge": "a" * 17_000_000, ".gitattributes": "huge binary\n"})
    patch = git(project, "show", "--binary", "--format=").encode() + b"\n\n"
    assert len(patch) < 200_000
    with pytest.raises(TooManyChanges):
        copy.patch(pack.commit, copy.patched(pack.commit, patch, "one"))


def test_a_partial_clone_is_not_written_to(project, tmp_path):
    git(project, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--no-checkout", project.as_uri(), "partial")
    before = sorted((tmp_path / "partial").rglob("*"))
    with pytest.raises(Human42Error, match="partial clone"):
        pack_of(str(tmp_path / "partial"), "HEAD")
    assert sorted((tmp_path / "partial").rglob("*")) == before
