import shutil

import pytest

from substrate.forges.api import Halted, Refused
from substrate.forges.remote import Remote
from substrate.forges.scratch import scratch_repository
from substrate.settings.forges import GitHub
from tests.support.workloads import git, repository


async def test_a_failed_transfer_is_a_refusal_only_while_the_forge_answers(tmp_path):
    served = repository(tmp_path / "you" / "site.git", {"a": ""})
    settings = GitHub(repository="you/site", token_file="key")
    access = settings.model_copy(update={"git_url": tmp_path.as_uri()}).access
    head = git(served, "rev-parse", "HEAD")
    async with scratch_repository(Remote("GitHub", access, "hunter2")) as scratch:
        await scratch.fetch(head)
        with pytest.raises(Refused):
            await scratch.fetch("1" * 40)
        git(served, "config", "receive.denyCurrentBranch", "nonsense")
        with pytest.raises(Refused, match="could not push"):
            await scratch.push(head, "human42/a", base="main")
        shutil.rmtree(served)
        for transfer in (scratch.fetch("1" * 40), scratch.push(head, "human42/a", base="main")):
            with pytest.raises(Halted):
                await transfer
