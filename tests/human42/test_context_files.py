from pathlib import Path

from human42.context_files import distinct_names


def test_files_of_one_name_are_told_apart_by_as_much_of_their_paths_as_it_takes():
    paths = map(Path, ["a/config.py", "b/config.py", "x/b/config.py", "notes/plan.md"])
    assert distinct_names([Path("/top", path) for path in paths]) == [
        "a/config.py",
        "top/b/config.py",
        "x/b/config.py",
        "plan.md",
    ]
