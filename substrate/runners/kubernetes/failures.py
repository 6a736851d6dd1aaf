"""The ways in which a cluster lets a job down."""

from contract.errors import Unavailable


class ClusterFailure(Unavailable):
    def __init__(self, cause: str, remedy: str = "See docs/kubernetes.md.") -> None:
        super().__init__(cause, remedy)


class Outage(ClusterFailure):
    """It may pass by itself."""


class Refusal(ClusterFailure):
    def __init__(self, cause: str, status: int) -> None:
        super().__init__(
            cause, "Check its credentials, its quota, and deploy/kubernetes/runner.yaml."
        )
        self.status = status
