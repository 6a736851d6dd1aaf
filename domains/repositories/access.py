"""What a repository must allow, for the broker's work and for `doctor`."""

from pathlib import Path

from domains.repositories.wording import DIGEST_BRANCH
from substrate.forges.api import Pace, Refused, check_access
from substrate.forges.connecting import connect
from substrate.forges.forge import Forge
from substrate.forges.scratch import Scratch, scratch_repository
from substrate.settings.forges import Repository


async def find_base(forge: Forge, scratch: Scratch, repository: Repository) -> tuple[str, str]:
    """Its name and tip. Were there none, the first branch to be pushed would become the default."""
    base = repository.base or (await forge.describe()).default_branch
    if (tip := await scratch.tip(base)) is None:
        raise Refused(
            f"{repository.repository} has no branch {base}.",
            "Push a first commit to it, or give another base.",
        )
    return base, tip


async def try_access(repository: Repository, home: Path) -> str:
    """Writes nothing. Returns what it found, or raises what is wrong."""
    access = repository.access
    async with (
        connect(access, home, Pace()) as forge,
        scratch_repository(forge.remote) as scratch,
    ):
        facts, login = await forge.describe(), await forge.api.login()
        base, _ = await find_base(forge, scratch, repository)
        if facts.archived:
            raise Refused(f"{access.repository} is archived.", "Unarchive it, or remove it.")
        # Gitea lets a reader begin a push, so the role is asked for as well.
        if not (facts.writable and await forge.remote.may_push(scratch.path, DIGEST_BRANCH)):
            raise Refused(f"{login} may not push to {access.repository}.", check_access(access))
        await forge.api.get("/pulls", state="open")
        if repository.incidents and not facts.has_issues:
            raise Refused(f"{access.repository} takes no issues.", "Turn them on, for incidents.")
        if repository.incidents:
            await forge.api.get("/issues", state="open")
    return f"{login} can read {base} of {access.repository}, and push branches beside it."
