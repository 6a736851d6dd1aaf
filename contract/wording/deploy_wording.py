"""How a deploy is told of, at the terminal and in the owner's messages."""

from typing import Final

from contract.deploys import Deploy, DeployStep
from contract.messages import Message

INTERRUPTED: Final = "It was interrupted."
_STEP: Final[dict[DeployStep, str]] = {
    "installing": "is installing",
    "checking": "is running its checks",
    "waiting": "is waiting for `up` to take it over",
    "stopping": "is stopping the world",
    "probation": "is on probation, with the world closed and held",
    "deployed": "succeeded",
    "failed": "failed, and nothing was changed",
    "rolled_back": "was rolled back, and nothing was lost",
}


def short(commit: str) -> str:
    return commit[:12]


def summary(deploy: Deploy) -> str:
    return f"{_subject(deploy)} {_STEP[deploy.step]}."


def state(deploy: Deploy) -> str:
    return f"{summary(deploy)} {deploy.reason or ''}".rstrip()


def message(deploy: Deploy) -> Message:
    """It leaves out the reason, which may quote a program's output."""
    succeeded = deploy.step == "deployed"
    return Message(
        kind="receipt" if succeeded else "alert",
        title="A deploy succeeded" if succeeded else "A deploy failed",
        body=f"{summary(deploy)} For more, run: human42 releases list",
        path="/owner",
    )


def _subject(deploy: Deploy) -> str:
    if deploy.commit is None:
        return "The return to the plain installation"
    return f"The deploy of {short(deploy.commit)}"
