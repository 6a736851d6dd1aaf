"""Everything that can happen in a world. Payloads hold ids, digests and integers, never text."""

from contract.events.base import *
from contract.events.control import *
from contract.events.decisions import *
from contract.events.intake import *
from contract.events.models import *
from contract.events.money import *
from contract.events.queues import *
from contract.events.recovery import *
from contract.events.repositories import *
from contract.events.roster import *
from contract.events.sources import *
from contract.events.tasks import *
from contract.events.ticks import *
from contract.events.workloads import *
from contract.events.world import *
