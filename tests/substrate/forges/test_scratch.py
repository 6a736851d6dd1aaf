import pytest

from substrate.forges.api import Refused
from substrate.forges.scratch import Scratch, defines_ci


@pytest.mark.parametrize(("branch", "base"), [("main", "trunk"), ("human42/x", "human42/x")])
async def test_only_a_branch_of_our_own_that_is_not_the_base_is_pushed(tmp_path, branch, base):
    with pytest.raises(Refused, match="Nothing is ever pushed"):
        await Scratch(tmp_path, remote=None).push("0" * 40, branch, base=base)


def test_the_files_that_define_ci_are_told_from_the_rest():
    theirs = [
        *(".github/workflows/a.yml", ".GitHub/workflows/a\nb.yml", ".github", ".forgejo/x"),
        *(".gitlab-ci.yml", ".woodpecker.yaml", "ci/Jenkinsfile.release", "tools/action.yml"),
    ]
    others = ["docs/.github.md", "github/a.py", ".gitignore", ".circle", "src/transaction.yml"]
    assert list(filter(defines_ci, theirs + others)) == theirs
