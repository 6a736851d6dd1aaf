"""The one place that chooses how a pair is asked."""

from collections.abc import Iterable

from contract.vocabulary import EMBEDDED_PROVIDER
from substrate.llm.encoder_model import EncoderModel
from substrate.llm.model import Model
from substrate.llm.session import ModelSession
from substrate.llm.small_model import SmallModel
from substrate.settings.registry import Pair


def model_of(session: ModelSession, pair: Pair, registry: Iterable[Pair] = ()) -> Model:
    """The encoder works with the embedded chat model, which it finds in `registry`."""
    if pair.is_encoder:
        chat = next(each for each in registry if each.card.provider == EMBEDDED_PROVIDER)
        return EncoderModel(session, pair, SmallModel(session, chat))
    return SmallModel(session, pair) if pair.card.is_small else Model(session, pair)
