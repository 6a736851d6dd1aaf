"""Why a model is called, and which limits the call is under."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Literal

from contract.parameters import ModelCard
from contract.steps import BROKER_QUEUE, INTAKE_QUEUE
from contract.vocabulary import ModelRole, SubCap

# Calls whose reply serves every act of one committee that makes the same request.
RESTATEMENT: Final = "restatement"
REASONING: Final = "reasoning"
_SPENT_BY_IDEAS: Final = ("intake", "implementer", "judging")


@dataclass(frozen=True)
class CallContext:
    """Why a model is being called. `key` is the same on every attempt at the same act."""

    key: str
    role: ModelRole
    sub_cap: SubCap
    quotes: Sequence[str] = ()
    thought: str | None = None
    tick: int | None = None
    agent: str | None = None
    # New work needs allowance. A seat's was granted with its tick, for paid models or for none.
    funding: Literal["new", "begun", "free_only"] = "new"
    sealed: bool = False
    decision: str | None = None
    # A decision's calls are private without this.
    private: bool = False
    local_only: bool = False
    # All calls that name one purse may together cost no more than `purse_micros`.
    purse: str | None = None
    purse_micros: int | None = None
    # Those that have had a hand in the work, whatever roles they hold by now.
    barred_families: Sequence[str] = ()
    # If any are named, no other model stands in for them.
    only_models: Sequence[str] = ()
    # Where `queue` cannot tell it from the rest.
    on_queue: str | None = None

    def allows(self, model: ModelCard) -> bool:
        affordable = model.prices.free or self.funding != "free_only"
        near = model.local or not self.local_only
        wanted = model.name in self.only_models or not self.only_models
        return affordable and near and wanted and model.family not in self.barred_families

    @property
    def queue(self) -> str:
        """The task queue whose holds and priority apply to the call."""
        for_an_idea = self.thought and self.sub_cap in _SPENT_BY_IDEAS
        return self.on_queue or (INTAKE_QUEUE if for_an_idea else BROKER_QUEUE)

    @property
    def seated(self) -> bool:
        return self.funding != "new"
