"""What a call, a committee and a thought's intake cost. All in micro-dollars."""

from typing import Final

from contract.agent import PERSONA_MAX_CHARS
from contract.parameters import ModelCard, Prices
from contract.vocabulary import SPEECH_MAX_CHARS, THOUGHT_MAX_CHARS

TOKENS_PER_MTOK: Final = 1_000_000
# Role markers and whatever else a provider's chat template adds to what was sent.
OVERHEAD_TOKENS: Final = 128
SPEECH_MAX_TOKENS: Final = 300
SCORES_MAX_TOKENS: Final = 400
QUOTES_MAX_TOKENS: Final = 400
ASSESSMENT_MAX_TOKENS: Final = 450
# Reasoning is billed as output and shares its limit. Some models take no less than half of this.
THINKING_TOKENS: Final = 2048
# Instructions, reply schema and recalled verdicts, with room for every seat's or feature's name.
FRAMING_MAX_BYTES: Final = 3300
ASSESSMENT_FRAMING_BYTES: Final = 4800

# For estimates only: a seat's prompt before any remark, and what it says.
_USUAL_PROMPT_TOKENS: Final = 450
_USUAL_SPEECH_TOKENS: Final = 70


def cost_micros(prices: Prices, input_tokens: int, output_tokens: int) -> int:
    exact = (
        input_tokens * prices.input_micros_per_mtok + output_tokens * prices.output_micros_per_mtok
    )
    return -(-exact // TOKENS_PER_MTOK)


def worst_case_micros(prices: Prices, request_bytes: int, max_output_tokens: int) -> int:
    # No tokeniser makes more than one token of a byte.
    return cost_micros(prices, request_bytes + OVERHEAD_TOKENS, max_output_tokens)


def thinking_tokens(model: ModelCard) -> int:
    return THINKING_TOKENS if "always_reasoning" in model.capabilities else 0


def committee_micros(model: ModelCard, seats: int, rounds: int) -> int:
    """A committee on the longest thought, in which every seat says the most that it may.

    This only paces promotion. Retries and wide characters can cost more, and it is each call's own
    reservation that holds the cap.
    """
    fixed_bytes = FRAMING_MAX_BYTES + PERSONA_MAX_CHARS + THOUGHT_MAX_CHARS
    output_tokens = SPEECH_MAX_TOKENS + thinking_tokens(model)
    return seats * sum(
        worst_case_micros(model.prices, fixed_bytes + n * seats * SPEECH_MAX_CHARS, output_tokens)
        for n in range(rounds + 1)
    )


def usual_committee_micros(model: ModelCard, seats: int, rounds: int) -> int:
    output_tokens = _USUAL_SPEECH_TOKENS + thinking_tokens(model) // 4
    return seats * sum(
        cost_micros(
            model.prices, _USUAL_PROMPT_TOKENS + n * seats * _USUAL_SPEECH_TOKENS, output_tokens
        )
        for n in range(rounds + 1)
    )


def assessment_micros(model: ModelCard) -> int:
    """The dearest call of intake, on the longest thought."""
    return worst_case_micros(
        model.prices,
        ASSESSMENT_FRAMING_BYTES + THOUGHT_MAX_CHARS,
        ASSESSMENT_MAX_TOKENS + thinking_tokens(model),
    )
