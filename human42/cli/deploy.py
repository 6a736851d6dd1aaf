"""`human42 deploy`, `releases leave`, and the hidden command that a new release is tried with."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from contract.deploys import Deploy
from contract.errors import Forbidden, Unavailable
from contract.wording import deploy_wording as wording
from human42.cli.output import Output
from human42.cli.stopping import cancel_on_signals
from human42.releases.deploying import Deployer, repository_for
from human42.releases.switching import require_switchable
from human42.stack.progress import Progress
from human42.stack.world import started_world
from substrate.probation import on_probation
from substrate.releases.deploys import Deploys
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings


async def deploy(out: Output, revision: str, repository: str | None) -> None:
    folders = Folders.from_environment()
    await _see_through(out, lambda it: it.deploy(repository_for(folders, repository), revision))


async def leave(out: Output) -> None:
    await _see_through(out, Deployer.leave)


async def _see_through(out: Output, work: Callable[[Deployer], Awaitable[Deploy]]) -> None:
    folders = Folders.from_environment()
    deployer = Deployer(load_settings(folders.config), folders, Progress(out.aside))
    with _stopping_in_order():
        ended = await work(deployer)
        is_open = deployer.handed_to_up and await deployer.is_open_again()
    told = {"deploy": ended.wire(), "restarted": is_open}
    if deployer.handed_to_up and not is_open:
        cause = f"{wording.state(ended)} But the world has not started again."
        out.fail(Unavailable(cause, "See what `up` says.", commands=["up"]), told)
    if ended.step != "deployed":
        out.fail(Unavailable(wording.summary(ended), ended.reason or ""), told)
    out.say(wording.state(ended))
    if is_open:
        out.say("The world is open again.")
    else:
        out.suggest("Start the world with:", "up")
    out.done(told, ["status" if is_open else "up"])


async def probation(out: Output) -> None:
    """The release that started this holds the world's lock, and has copied its data."""
    # These bring in the workflows, which a deploy itself has no use for.
    from human42.cli.checks.running import check_canary
    from human42.releases.probation import closed, require_answers, require_replay

    folders = Folders.from_environment()
    if not (on_probation() and Deploys(folders.home).is_switching()):
        raise Forbidden("Only a deploy runs this.", "Deploy a commit.", commands=["deploy --help"])
    # The file may have changed since the deploy began.
    require_switchable(settings := load_settings(folders.config), folders)
    with _stopping_in_order():
        async with started_world(closed(settings), folders, Progress(out.aside)) as address:
            await require_answers(address)
            canary = await check_canary(address)
            if canary.result == "failed":
                raise Unavailable(f"The canary failed. {canary.message}", f"See {folders.logs}.")
            await require_replay(address, settings.temporal_namespace)
    out.done({"remark": canary.message} if canary.result == "note" else {})


@contextmanager
def _stopping_in_order() -> Iterator[None]:
    cancel_on_signals(asyncio.current_task())
    try:
        yield
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
