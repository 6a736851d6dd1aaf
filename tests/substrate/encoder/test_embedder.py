from contract.text import Untrusted
from substrate.encoder import embedder
from substrate.settings.folders import Folders


async def test_a_repeated_passage_is_embedded_once_and_keeps_its_places(encoder, monkeypatch):
    embedding, texts = embedder.Embedder(Folders.from_environment().encoder), ["tea", "oak", "tea"]
    singly = [(await embedding.embed(Untrusted(text))).tolist() for text in texts]
    vector, asked = embedder._vector, []
    monkeypatch.setattr(embedder, "_vector", lambda f, text: asked.append(text) or vector(f, text))
    assert (await embedding.embed_all(texts)).tolist() == singly
    assert sorted(asked) == ["oak", "tea"]
