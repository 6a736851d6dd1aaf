from itertools import product

from contract.evidence import Document
from contract.text import Untrusted
from domains.evidence.index import Index, embed_passages
from substrate.encoder.embedder import Embedder


async def test_many_passages_alike_do_not_crowd_out_one_that_differs(store, encoder):
    fact = "Rats were found in the kitchen of the Ginger restaurant."
    routine = [
        f"{who} asked for a clean table at the Ginger restaurant on {day}."
        for who, day in product(
            ("A guest", "The driver", "Our auditor", "A trainee", "The board", "A neighbour"),
            ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"),
        )
    ]
    notes = [Document(name=Untrusted("log"), text=Untrusted(" ".join([*routine, fact])))]
    embedder = Embedder(store.folders.encoder)
    index = Index(notes, await embed_passages(notes, embedder))
    ranking = await index.search(["Is the Ginger restaurant clean?"], embedder)
    assert fact in [index.text_of(each) for each in ranking[:9]]
    assert sorted(ranking) == index.passages
