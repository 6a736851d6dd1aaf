"""The forges that are supported."""

from typing import Final

from substrate.forges.forge import Forge
from substrate.forges.gitea import Gitea
from substrate.forges.github import GitHub

FORGES: Final[dict[str, type[Forge]]] = {"github": GitHub, "gitea": Gitea}
