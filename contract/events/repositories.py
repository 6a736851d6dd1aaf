"""What comes of a proposal that was accepted for a repository. Its address is private."""

from contract.events.base import Payload
from contract.repositories import NoPullRequest


class PullRequestOpened(Payload):
    event_type = "pull_request.opened"
    thought: str
    repository: str
    pull: int


class PullRequestFailed(Payload):
    event_type = "pull_request.failed"
    thought: str
    repository: str
    reason: NoPullRequest
    workload: str | None = None
