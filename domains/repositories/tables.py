"""What has been asked of the owner's repositories, and what each has been sent."""

from datetime import date, datetime
from typing import Final, Protocol

from contract.repositories import NoPullRequest, PullRequestState
from substrate.db.columns import table


class PullRequestRow(Protocol):
    thought: str
    attempt: int
    repository: str
    address: str
    accepted_at: datetime
    state: PullRequestState
    base: str | None
    workload: str | None
    pushed: bool
    pull: int | None
    url: str | None
    refusals: int
    reason: NoPullRequest | None
    detail: str | None


pull_requests: Final = table("pull_requests", PullRequestRow)


class ReportsRow(Protocol):
    address: str
    digested: date | None
    incidents_since: datetime | None


repository_reports: Final = table("repository_reports", ReportsRow)


class IncidentIssueRow(Protocol):
    address: str
    incident: int
    opened_at: datetime
    issue: int | None
    closed: bool


incident_issues: Final = table("incident_issues", IncidentIssueRow)
