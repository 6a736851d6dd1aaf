"""Who sits on a committee."""

from collections.abc import Mapping, Sequence

from mind.chance import shuffled


def seat(
    scores: Mapping[str, int], family: Mapping[str, str], *, seats: int, seed: int, promotion: int
) -> list[str]:
    """A third from the keenest fifth of the free agents, a third from the coldest, the rest from
    all, each time from the model family that has the fewest seats so far.
    """
    if len(scores) < seats:
        raise ValueError(f"{seats} seats need more than {len(scores)} free agents")
    third = seats // 3
    fifth = max(len(scores) // 5, third)
    ranked = sorted(scores, key=scores.__getitem__)
    # Chance ranks equals, which matters only where a fifth ends.
    for end in (fifth, len(ranked) - fifth):
        if 0 < end < len(ranked) and scores[ranked[end - 1]] == scores[ranked[end]]:
            ranked = sorted(shuffled(scores, seed, "ranking", promotion), key=scores.__getitem__)
            break
    seated: list[str] = []
    held = dict.fromkeys(family.values(), 0)

    def take(count: int, candidates: Sequence[str], purpose: str) -> None:
        free = [agent for agent in candidates if agent not in seated]
        order = shuffled(free, seed, "seating", promotion, purpose)
        for _ in range(count):
            agent = min(order, key=lambda agent: held[family[agent]])
            order.remove(agent)
            seated.append(agent)
            held[family[agent]] += 1

    take(third, ranked[len(ranked) - fifth :], "keen")
    take(third, ranked[:fifth], "cold")
    take(seats - 2 * third, ranked, "any")
    # Otherwise the keen would always speak first on a model that serves one call at a time.
    return shuffled(seated, seed, "places", promotion)
