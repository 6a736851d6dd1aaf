"""Repositories to deploy from, and releases whose Python is a shell script."""

import json
from pathlib import Path

from contract.deploys import CheckRun, Release
from substrate.git.commands import git, git_line
from substrate.releases.deploys import Deploys
from substrate.releases.store import Releases

CHECKOUT = Path(__file__).parents[2]
COMMIT = "ab" * 20
PASSED = (CheckRun(command="true", status=0, took_ms=1),)
HEALTHY = f"echo '{json.dumps({'ok': True, 'result': {}})}'"


def commit(repository, files, subject="A change"):
    if not (repository / ".git").exists():
        repository.mkdir(exist_ok=True)
        git(repository, "init", "--quiet", "--initial-branch=main")
    for name, content in files.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(content)
    git(repository, "add", "--all")
    git(repository, "commit", "--quiet", "--allow-empty", "--message", subject)
    return git_line(repository, "rev-parse", "HEAD")


def scripted_release(home, name, script=HEALTHY, checks=PASSED):
    """Attested, sealed and checked."""
    releases = Releases(home)
    releases.attest(COMMIT)
    releases.python(name).parent.mkdir(parents=True)
    releases.python(name).write_text(f"#!/bin/sh\n{script}\n")
    releases.python(name).chmod(0o755)
    releases.seal(name)
    releases.record(Release(name=name, commit=COMMIT, repository="/nowhere", checks=checks))


def deployed(home, script):
    """Makes such a release the world's own, and returns its name."""
    deploys = Deploys(home)
    with deploys.preparing():
        name = deploys.begin(COMMIT).name
        scripted_release(home, name, script)
        deploys.advance(name, ("installing",), "deployed")
    return name
