"""Accepted proposals on their way to pull requests."""

from typing import Literal

from pydantic import Field

from contract.shape import Instant, Shape

PullRequestState = Literal["waiting", "working", "open", "failed", "redacted"]
NoPullRequest = Literal["no_start", "workload", "no_change", "bad_patch", "edits_ci", "refused"]


class PullRequestView(Shape):
    thought: str
    repository: str = Field(description="Its name in the settings.")
    state: PullRequestState
    message: str
    accepted_at: Instant
    workload: str | None = None
    url: str | None = None
