"""What a pull request, a digest and an incident's issue say.

Only a pull request's body holds anyone's words, since nothing else here can be erased.
"""

from typing import Final, cast

from contract.addresses import page_url
from contract.control import Fault, IncidentList
from contract.events import IdeaGraduated
from contract.figures import counted, moment
from contract.messages import Week
from contract.text import Untrusted, shortened
from contract.views import VerdictView
from contract.wording import control_wording, message_wording, thought_wording
from contract.workloads import Verification, WorkloadView
from domains.changes.mirror.wording import REDACTED
from domains.repositories.tables import PullRequestRow
from domains.world.tables import IncidentRow
from substrate.forges.forge import Content
from substrate.forges.quoting import as_code, as_text
from substrate.settings.forges import OUR_BRANCHES

DIGEST_BRANCH: Final = f"{OUR_BRANCHES}digests"
# GitHub's and Gitea's own CI pass over a commit that says this, and so do most services.
_SKIP_CI: Final = "[skip ci]"
# These keep a body within the 65,536 characters that GitHub takes, however much is escaped.
_PROPOSAL_MAX_CHARS: Final = 4000
_COMMAND_MAX_CHARS: Final = 200
_OUTPUT_MAX_CHARS: Final = 400


def branch(row: PullRequestRow) -> str:
    return f"{OUR_BRANCHES}proposal-{row.thought}-{row.attempt}"


def commit_message(row: PullRequestRow, *, run_ci: bool) -> str:
    message = (
        f"Carry out proposal {row.thought}\n\nA model wrote this, in workload {row.workload}.\n"
    )
    return message if run_ci else f"{message}\n{_SKIP_CI}\n"


def blank(row: PullRequestRow) -> Content:
    return Content(REDACTED, _marker(row))


def pull_request(
    row: PullRequestRow,
    proposal: Untrusted,
    graduated: IdeaGraduated,
    workload: WorkloadView,
    site: str | None,
    *,
    run_ci: bool,
) -> Content:
    votes = graduated.model_dump(include={"mean_milli", "in_favour", "against"})
    tally = thought_wording.tally(VerdictView(outcome="graduated", **votes))
    page = f" [Its page]({page_url(site, row.thought)}) has the debate." if site else ""
    network = "with" if workload.network else "without"
    parts = [
        _marker(row),
        f"> {as_text(shortened(proposal, _PROPOSAL_MAX_CHARS))}",
        "### Verdict",
        f"A committee backed this proposal: {tally}. The owner accepted it.{page}",
        "### Patch",
        f"A model changed {counted(len(workload.files), 'file')} of {workload.base}, in a sandbox "
        f"{network} network, as workload `{workload.id}`. No person has read the patch yet.",
        "### Verification",
        *(map(_verified, workload.verifications) if workload.verifications else [_UNVERIFIED]),
        *([] if run_ci else [_CI_SKIPPED]),
        "Human42 never merges this. That is for you to decide.",
    ]
    return Content(f"Proposal {row.thought}", "\n\n".join(parts))


_UNVERIFIED: Final = "**Nothing was verified:** the repository has no `verify` commands."
_CI_SKIPPED: Final = (
    "Its commit asks CI to pass over this push and this pull request, since nobody has read its "
    "code. Once you have, push a commit to the branch to start CI."
)


def _verified(result: Verification) -> str:
    output = result.log.unquoted.strip()
    end = output if len(output) <= _OUTPUT_MAX_CHARS else f"…{output[-_OUTPUT_MAX_CHARS:]}"
    command = shortened(result.command, _COMMAND_MAX_CHARS).unquoted
    outcome = "Passed:" if result.passed else f"Failed, with status {result.status}:"
    return outcome + "\n\n" + as_code(Untrusted(f"$ {command}\n{end}"))


def _marker(row: PullRequestRow) -> str:
    return f"<!-- human42 proposal {row.thought}-{row.attempt} -->"


def digest_file(week: Week, incidents: IncidentList) -> tuple[str, str, str]:
    """Its path, its commit's message and its content."""
    title = message_wording.week_title(week)
    figures = "".join(f"- {line}\n" for line in message_wording.week_lines(week, incidents))
    return f"digests/{week.first}.md", f"{title}\n\n{_SKIP_CI}\n", f"# {title}\n\n{figures}"


def incident_marker(world: str, incident: IncidentRow) -> str:
    return f"<!-- human42 incident {world[:12]}-{incident.seq} -->"


def incident_issue(marker: str, incident: IncidentRow, site: str | None) -> Content:
    """A fault's subject is one of the substrate's own words, or a number."""
    if incident.until:
        lasted = control_wording.lasting(incident.since, incident.until)
        course = f"- Ended: {moment(incident.until)}, after {lasted}"
    else:
        course = "- Ended: not yet. This issue is closed when it has."
    page = f" [The status page]({site}/status) shows how the mind is now." if site else ""
    parts = [
        marker,
        control_wording.what_happened(incident.kind, incident.subject),
        f"- Incident: {incident.seq}\n- Began: {moment(incident.since)}\n{course}",
        f"To see more, run `human42 doctor`.{page}",
    ]
    title = message_wording.fault_title(cast("Fault", incident.kind), incident.subject)
    return Content(title, "\n\n".join(parts))
