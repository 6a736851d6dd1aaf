"""The weekly drill. One that fails is recorded, and not tried again until the next."""

import logging
from dataclasses import dataclass

from temporalio import activity

from contract import steps
from contract.steps import Nothing
from domains.operations.snapshots.drill import run_drill
from domains.operations.snapshots.shipping import SnapshotWriter
from substrate.db.database import Database
from substrate.settings.folders import Folders

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DrillActivities:
    database: Database
    shipper: SnapshotWriter
    folders: Folders

    @activity.defn(name=steps.DRILL.name)
    async def drill(self, _: Nothing) -> Nothing:
        if failure := (await run_drill(self.database, self.shipper, self.folders)).failure:
            _log.warning("the drill failed", exc_info=failure)
        return Nothing()
