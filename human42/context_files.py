"""Names a decision's context files."""

from collections.abc import Sequence
from pathlib import Path

NAME_MAX_CHARS = 200


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each is the shortest end of its path that no other file shares."""
    whole = [path.absolute().parts for path in paths]

    def name(parts: tuple[str, ...]) -> str:
        others = [each for each in whole if each != parts]
        ends = (parts[-length:] for length in range(1, len(parts) + 1))
        end = next(end for end in ends if all(each[-len(end) :] != end for each in others))
        return Path(*end).as_posix()[:NAME_MAX_CHARS]

    return list(map(name, whole))
