"""`human42 releases attest`, `withdraw` and `list`. They read no settings and no database."""

import shlex
import tempfile
from pathlib import Path

from contract.deploys import Attestation
from contract.figures import moment
from contract.wording import deploy_wording as wording
from human42.cli.kill import require_world
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.cli.transcript import quoted
from substrate.releases.deploys import Deploys
from substrate.releases.source import fetch_commit
from substrate.releases.store import Releases
from substrate.settings.folders import Folders


async def attest(out: Output, revision: str, typed_repository: str | None, *, yes: bool) -> None:
    # Slow to import, and `status` uses this module.
    from human42.releases.deploying import repository_for

    require_world(folders := Folders.from_environment())
    repository = repository_for(folders, typed_repository)
    with tempfile.TemporaryDirectory() as scratch:
        commit = fetch_commit(repository, revision, Path(scratch))
    out.say(Entry("Commit", commit.id), Entry("Subject", quoted(commit.subject)))
    out.say(Entry("From", repository))
    out.confirm("May this commit run the world, with its keys and data?", yes=yes)
    attestation = Releases(folders.home).attest(commit.id)
    named = "" if typed_repository is None else f" --repo {shlex.quote(repository)}"
    out.suggest("It is attested. Deploy it with:", deploying := f"deploy {commit.id}{named}")
    out.done(attestation.wire(), [deploying])


async def withdraw(out: Output, typed: str) -> None:
    folders = Folders.from_environment()
    releases, current = Releases(folders.home), Deploys(folders.home).recorded().current
    withdrawn = releases.withdraw(typed)
    out.say(f"The commit {wording.short(withdrawn.commit)} is no longer attested.")
    release = releases.read(current) if current else None
    if is_current := release is not None and release.commit == withdrawn.commit:
        out.say(
            "It is this world's release. A running world goes on, but it will not start again, "
            "and takes no command but `kill`, `deploy` and `releases`."
        )
    next_steps = ["deploy --help", "releases leave"] if is_current else ["releases list"]
    out.done(withdrawn.wire() | {"isCurrent": is_current}, next_steps)


async def list_all(out: Output) -> None:
    require_world(folders := Folders.from_environment())
    releases, history = Releases(folders.home), Deploys(folders.home).history()
    release = releases.read(history.current) if history.current else None
    attestations = releases.attestations()
    runs = releases.folder(history.current) if history.current else "the plain installation"
    checks = release.checks if release else ()
    out.say(
        Entry("Runs", f"{release.commit}, from {release.repository}" if release else str(runs)),
        *entries("Folder", [str(runs)] if release else []),
        *entries("Passed", (f"{each.command} ({each.took_ms / 1000:.1f} s)" for each in checks)),
        *entries("Attested", [*map(_attestation, reversed(attestations))] or ["nothing yet"]),
        *entries(
            "Deploys",
            (f"{moment(e.started_at)}. {wording.state(e)}" for e in reversed(history.deploys)),
        ),
    )
    told = {"attestations": [each.wire() for each in attestations]}
    out.done(history.wire() | told | ({"release": release.wire()} if release else {}), ["status"])


def release_entries(folders: Folders) -> list[Entry]:
    """For `status`. A world that has never deployed has none."""
    history = Deploys(folders.home).history()
    if history.latest is None:
        return []
    release = Releases(folders.home).read(history.current) if history.current else None
    runs = wording.short(release.commit) if release else "the plain installation"
    return entries("Release", [runs, wording.state(history.latest)])


def _attestation(attestation: Attestation) -> str:
    if attestation.withdrawn_at:
        return f"{attestation.commit}, withdrawn {moment(attestation.withdrawn_at)}"
    return f"{attestation.commit}, {moment(attestation.attested_at)}"
