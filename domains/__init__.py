"""A folder for each capability. Importing any of them registers every event's projection."""

import domains.billing.projections
import domains.budget.projections
import domains.changes.projections
import domains.committees.projections
import domains.decisions.projections
import domains.privacy.projections
import domains.roster.projections
import domains.thoughts.projections
import domains.world.projections  # noqa: F401
