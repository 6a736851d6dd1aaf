from math import sqrt

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from substrate.encoder import vector_index
from substrate.encoder.corpus import read_thoughts
from substrate.encoder.embedder import Embedder
from substrate.encoder.vector_index import SHORTLIST, VectorIndex
from substrate.settings.folders import Folders


def index_of(vectors, at_once=1000):
    index = VectorIndex()
    for start in range(0, len(vectors), at_once):
        index.add(np.array(vectors[start : start + at_once], np.int8))
    return index


def cosine_milli(one, other):
    def length(vector):
        return sqrt(max(sum(part**2 for part in vector), 1))

    product = sum(a * b for a, b in zip(one, other, strict=True))
    return round(1000 * product / (length(one) * length(other)))


vectors = st.lists(st.sampled_from([-128, -3, 0, 1, 127]), min_size=3, max_size=3)


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(vectors, max_size=30), vectors, st.integers(-1000, 1000), st.integers(1, 9))
def test_a_small_index_gives_the_nearest_first_and_of_equals_the_oldest(kept, wanted, least, most):
    cosines = [(place, cosine_milli(vector, wanted)) for place, vector in enumerate(kept)]
    best = sorted((each for each in cosines if each[1] >= least), key=lambda each: -each[1])
    found = index_of(kept, at_once=4).nearest(np.array(wanted, np.int8), least, most)
    assert list(found.items()) == best[:most]


def test_a_large_index_finds_near_vectors_wherever_they_were_added():
    chance = np.random.default_rng(0)
    kept = chance.integers(-90, 91, (40_000, 384), np.int8)
    index = index_of(kept, at_once=7000)
    for place in (0, 6999, 7000, 32_767, 32_768, 39_999):
        wanted = kept[place] // 2 + chance.integers(-70, 71, 384, np.int8)
        exact = cosine_milli(kept[place].tolist(), wanted.tolist())
        assert index.nearest(wanted, 350, 10) == {place: exact}


def test_of_more_twins_than_the_shortlist_holds_the_oldest_are_found():
    twin = np.arange(-50, 50, dtype=np.int8)
    index = index_of([-twin] + [twin] * 2 * SHORTLIST)
    assert index.nearest(twin, 0, 3) == {1: 1000, 2: 1000, 3: 1000}


@pytest.mark.usefixtures("encoder")
async def test_a_short_list_of_real_sentences_holds_nearly_all_of_the_nearest(monkeypatch):
    embedder = Embedder(Folders.from_environment().encoder)
    embedded = await embedder.embed_all([each.text for each in read_thoughts()[:300]])
    index, queries = index_of(embedded[::2]), embedded[1::2]
    exact = [index.nearest(query, 350, 3).keys() for query in queries]
    monkeypatch.setattr(vector_index, "SHORTLIST", 10)
    found = [index.nearest(query, 350, 3).keys() for query in queries]
    both = sum(len(ours & theirs) for ours, theirs in zip(found, exact, strict=True))
    assert both >= 0.95 * sum(map(len, exact)) > 50
