"""Whether this process belongs to a release on probation, whose every act may yet be undone.

Such a world accepts nothing, spends nothing and tells nobody anything. It runs only the canary.
"""

import os
from typing import Final

PROBATION_VARIABLE: Final = "HUMAN42_ON_PROBATION"


def on_probation() -> bool:
    return bool(os.environ.get(PROBATION_VARIABLE))
