"""The numbers that the rules run on. The log records them whenever they change."""

from typing import Final, Self

from pydantic import Field, model_validator

from contract.shape import Shape
from contract.vocabulary import STANCE_MAX, Capability, LicenceClass, ModelRole, SubCap

# Raise this when a rule in mind/ gives another result for the same inputs.
RULES_VERSION: Final = 2


class TriageRules(Shape):
    gain: int = Field(4, ge=1, le=100)
    """Scales a natural score."""
    points: int = Field(100, ge=1, le=10_000)
    """What an agent spends in a tick."""
    reactions: int = Field(10, ge=1, le=50)
    """How many ideas it spends them on."""
    recalibrate_after_ideas: int = Field(200, ge=10, le=1_000_000)
    """When an assessor's norms are first re-estimated."""


class PoolRules(Shape):
    size: int = Field(2000, ge=1, le=20_000)
    """Ideas that may wait."""
    promotions_per_tick: int = Field(3, ge=0, le=10)
    """Committees in one tick."""
    oldest_every: int = Field(3, ge=1, le=1000)
    """Every such promotion takes the oldest idea."""


class CommitteeRules(Shape):
    seats: int = Field(9, ge=1, le=25)
    """Agents on one committee."""
    rounds: int = Field(2, ge=0, le=5)
    """Rounds of conversation."""
    proposal_threshold: int = Field(2, ge=0, le=STANCE_MAX)
    """The mean at which a proposal graduates."""
    change_threshold: int = Field(3, ge=0, le=STANCE_MAX)
    """The mean at which a change graduates."""
    void_ballots: int = Field(3, ge=1, le=100)
    """Void ballots that expire an idea."""
    recalled: int = Field(3, ge=0, le=10)
    """Past verdicts that a committee is reminded of."""
    raise_after_ticks: int = Field(50, ge=0, le=1_000_000)
    """How long an abandoned idea rests."""


class StandingRules(Shape):
    initial: int = Field(1000, ge=2, le=1_000_000)
    """What an agent starts with."""
    supply: int = Field(250_000, ge=1, le=10**12)
    """All the standing there is; fixed when the world is made."""
    stake: int = Field(5, ge=0, le=1_000_000)
    """What a forecast stakes."""
    stake_floor: int = Field(500, ge=0, le=1_000_000)
    """The standing below which an agent stakes nothing."""
    late_payment: int = Field(20, ge=0, le=1_000_000)
    """The most that a seat pays for having been wrong."""


class RosterRules(Shape):
    least: int = Field(60, ge=1, le=2000)
    """The fewest agents that it may have."""
    most: int = Field(200, ge=1, le=2000)
    """The most agents that it may have."""
    low_standing: int = Field(200, ge=0, le=1_000_000)
    """An agent that stays under this for `low_ticks` is archived."""
    low_ticks: int = Field(500, ge=1, le=1_000_000)
    """See `low_standing`."""
    hook_faults: int = Field(3, ge=1, le=1000)
    """Faults in a row that quarantine an agent."""


class Shares(Shape):
    """Each sub-cap, as a percentage of the monthly cap."""

    cognition: int = Field(50, ge=0, le=100)
    """Committees, daydreams and the observer."""
    intake: int = Field(10, ge=0, le=100)
    """Moderating and assessing thoughts."""
    decisions: int = Field(15, ge=0, le=100)
    """Decisions, `agents try`, `models check`, `fork`, `eval` and workloads' `infer` stages."""
    implementer: int = Field(15, ge=0, le=100)
    """Writing patches, for changes and for workloads."""
    judging: int = Field(10, ge=0, le=100)
    """Reviewing and grading them."""
    venture: int = Field(0, ge=0, le=100)
    """Reserved: nothing draws on it."""

    @model_validator(mode="after")
    def _within_the_cap(self) -> Self:
        if (total := sum(vars(self).values())) > 100:
            listed = ", ".join(f"{name} {share}" for name, share in vars(self).items())
            raise ValueError(f"the shares add up to {total}% ({listed}). Lower them to 100%")
        return self


class Caps(Shape):
    monthly_micros: int = 0
    daily_micros: int | None = None
    shares: Shares = Shares()

    def sub_cap_micros(self, sub_cap: SubCap) -> int:
        percent: int = getattr(self.shares, sub_cap)
        return self.monthly_micros * percent // 100


class Prices(Shape):
    input_micros_per_mtok: int
    output_micros_per_mtok: int

    @property
    def free(self) -> bool:
        return not (self.input_micros_per_mtok or self.output_micros_per_mtok)


class ModelCard(Shape):
    """The public facts about one (model, provider) pair."""

    id: str
    provider: str
    family: str
    roles: tuple[ModelRole, ...]
    prices: Prices
    context_tokens: int
    capabilities: tuple[Capability, ...] = ()
    licence: str | None = None
    licence_class: LicenceClass = "unknown"
    commercial_ceiling_micros: int | None = None
    requests_per_hour: int | None = None
    local: bool = Field(False, description="Runs on the owner's own machines.")
    standby: bool = Field(False, description="Called only when no other model can be.")
    accuracy_milli: int | None = Field(None, description="How often one of its votes is right.")

    @property
    def is_small(self) -> bool:
        """Whether it is asked for its odds, and never for a number."""
        return "logprobs" in self.capabilities

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"


class Parameters(Shape):
    seed: int
    triage: TriageRules
    pool: PoolRules
    committee: CommitteeRules
    standing: StandingRules
    roster: RosterRules
    caps: Caps
    models: tuple[ModelCard, ...]


class Norms(Shape):
    """What one assessor usually says, so that a score describes the idea and not the assessor."""

    typical: dict[str, int]
    spread: dict[str, int]
