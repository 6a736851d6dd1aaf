"""The settings of the Kubernetes runner."""

from ipaddress import ip_address
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from substrate.settings.values import HostAndPort, Name, Section


def _numeric(address: str) -> str:
    try:
        ip_address(urlsplit(f"//{address}").hostname or "")
    except ValueError:
        raise ValueError("write an IP address and a port, since a job has no DNS") from None
    return address


def _in_order(ids: tuple[int, int]) -> tuple[int, int]:
    if not 0 < ids[0] <= ids[1] < 2**31:
        raise ValueError("write the first and the last id, both above 0")
    return ids


class Kubernetes(Section):
    image: Name | None = None
    """The image that jobs run in. It needs `git`, and [the usual shell tools](kubernetes.md)."""
    namespace: str = Field("human42-jobs", pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
    """The namespace that `deploy/kubernetes/runner.yaml` set up."""
    kubeconfig: str | None = None
    """The full path of a kubeconfig on the runner's host. Unset, the runner must itself be in a
    pod, whose service account it uses."""
    context: str | None = None
    """A context of that kubeconfig. Unset, its current one."""
    runtime_class: Name | None = None
    """The pods' RuntimeClass."""
    image_pull_secrets: tuple[Name, ...] = ()
    """The names of Secrets with which the nodes pull the image."""
    node_selector: dict[str, str] = Field({})
    """Labels that a job's node must have."""
    tolerations: tuple[Name, ...] = ()
    """The keys of the taints that a job's node may have."""
    millicores: int = Field(2000, ge=10)
    """The most processor time that a job gets. It reserves a quarter of it."""
    user_ids: Annotated[tuple[int, int], AfterValidator(_in_order)] = (20_000, 60_000)
    """The range from which each job draws its user id."""
    start_seconds: float = Field(300, gt=0, le=86_400)
    """How long a job may wait for quota, a node, its image and its files."""
    outage_seconds: float = Field(60, ge=1, le=3600)
    """How long a runner and the cluster may be out of touch. After that the runner gives a job up,
    and other runners take it for abandoned."""
    probe_network: bool = True
    """Whether each pod without the network first shows that it is cut off. Turn it off only if you
    accept that, in a cluster which ignores network policies, every job has the network."""
    probe_address: Annotated[HostAndPort, AfterValidator(_numeric)] | None = None
    """An IP address and port that pods reach unless a policy stops them. Unset, the API server's
    service address."""
