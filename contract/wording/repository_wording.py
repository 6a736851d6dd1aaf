"""What the owner is told of a proposal on its way to a pull request."""

from typing import Final

from contract.repositories import NoPullRequest, PullRequestState

STATE: Final[dict[PullRequestState, str]] = {
    "waiting": "Its workload is about to start.",
    "working": "Its workload has started.",
    "open": "Its pull request was opened.",
    "failed": "No pull request was opened.",
    "redacted": "The proposal was redacted.",
}
UNLISTED: Final = "It goes no further while that repository is missing from the settings."

WHY: Final[dict[NoPullRequest, str]] = {
    "no_start": "Its workload could not start.",
    "workload": "Its workload failed, or was cancelled.",
    "no_change": "Its workload changed nothing that the base branch lacks.",
    "bad_patch": "Its patch does not apply to the commit that it was written for.",
    "edits_ci": "Its patch changes the files that define CI, which would run with the "
    "repository's secrets, so it was not pushed.",
    "refused": "The forge kept refusing it.",
}


def why_none(reason: NoPullRequest, workload: str | None) -> str:
    more = f"workload show {workload}" if workload else "repositories"
    return f"{WHY[reason]} To see more, run: human42 {more}"
