from pathlib import Path

import pytest

from contract.errors import InvalidRequest, TooLarge
from contract.evidence import DOCUMENTS_MAX
from substrate.documents.files import distinct_names, files_in, gather
from substrate.git.commands import git


def test_files_of_one_name_are_told_apart_by_as_much_of_their_paths_as_it_takes():
    paths = map(Path, ["a/config.py", "b/config.py", "x/b/config.py", "notes/plan.md"])
    assert distinct_names([Path("/top", path) for path in paths]) == [
        "a/config.py",
        "top/b/config.py",
        "x/b/config.py",
        "plan.md",
    ]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize("is_repository", [False, True])
def test_a_folder_gives_neither_what_git_ignores_nor_any_secret(tmp_path, is_repository):
    key = b"-----BEGIN RSA " + b"PRIVATE KEY-----"
    kept = {
        ".gitignore": b"*.log\nbuild/\n!keep.log\n",
        "keep.log": b"a",
        "src/.gitignore": b"/gen.py",
        "src/main.py": b"a",
    }
    skipped = {
        ".bash_history": b"ls",
        ".env": b"A=1",
        "config.py": b"KEY = 'sk-proj-" + b"a1B2" * 10,
        "deploy/prod.ENV": b"A=1",
        "id_rsa": b"a",
        "logo.png": b"\0",
        "notes.txt": key,
        "~$a.docx": b"a",
    }
    unseen = {
        "a.log": b"a",
        "build/a.py": b"a",
        "src/gen.py": b"a",
        ".obsidian/a.json": b"a",
        "secrets/a.txt": b"a",
    }
    write(folder := tmp_path / "app", kept | skipped | unseen)
    (tmp_path / "outside.txt").write_text("Not to be followed.")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    if is_repository:
        git(folder, "init", "--quiet")
    gathered = gather([folder])
    assert [each.name for each in gathered.files] == [f"app/{name}" for name in kept]
    assert gathered.skipped == [f"app/{name}" for name in skipped]
    assert [each.name for each in gather([folder / ".env", folder / "build"]).files] == [
        ".env",
        "build/a.py",
    ]


def test_a_folder_inside_a_repository_follows_the_rules_above_it(tmp_path):
    write(
        tmp_path,
        {".gitignore": b"*.log", "docs/a.md": b"a", "docs/b.log": b"a", "docs/inner/c.md": b"a"},
    )
    git(tmp_path, "init", "--quiet")
    git(tmp_path / "docs" / "inner", "init", "--quiet")
    assert files_in(tmp_path / "docs") == ["a.md", "inner/c.md"]


def test_a_folder_whose_files_are_all_ignored_gives_none(tmp_path):
    write(tmp_path, {".gitignore": b"local.yaml", "config/local.yaml": b"a"})
    git(tmp_path, "init", "--quiet")
    assert files_in(tmp_path / "config") == []


def test_a_folder_with_nothing_or_too_much_is_refused(tmp_path):
    write(
        tmp_path, {"empty/.env": b"A=1"} | {f"many/{n}.md": b"a" for n in range(DOCUMENTS_MAX + 1)}
    )
    with pytest.raises(InvalidRequest, match="holds no file"):
        gather([tmp_path / "empty"])
    with pytest.raises(TooLarge, match="up to 1,000 files"):
        gather([tmp_path / "many"])
