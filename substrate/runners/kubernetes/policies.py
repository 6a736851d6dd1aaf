"""Checks that a namespace's network policies do for a pod what its job asks."""

from collections.abc import Mapping, Sequence
from typing import Any, Final

from substrate.runners.kubernetes.failures import ClusterFailure

_APPLY: Final = "Apply deploy/kubernetes/runner.yaml."


def require_policies(
    policies: Sequence[Mapping[str, Any]], labels: Mapping[str, str], *, network: bool
) -> None:
    """Policies only ever add to what is allowed, so one that denies all is not enough."""
    specs = {policy["metadata"]["name"]: policy["spec"] for policy in policies}
    if not any(_denies_all(spec) for spec in specs.values()):
        raise ClusterFailure("The namespace has no network policy that denies all traffic.", _APPLY)
    if network:
        return
    for name, spec in specs.items():
        if (spec.get("egress") or spec.get("ingress")) and _may_select(spec, labels):
            raise ClusterFailure(
                f"The network policy {name} would open the network to a job that has none.",
                "Remove it, or let it select only pods with the label human42/network: granted.",
            )


def _denies_all(spec: Mapping[str, Any]) -> bool:
    return (
        not spec.get("podSelector")
        and set(spec["policyTypes"]) == {"Ingress", "Egress"}
        and not (spec.get("ingress") or spec.get("egress"))
    )


def _may_select(spec: Mapping[str, Any], labels: Mapping[str, str]) -> bool:
    """The cluster adds labels of its own, so only ours can rule a policy out."""
    selector = spec.get("podSelector", {})
    wanted = [(key, "In", [value]) for key, value in selector.get("matchLabels", {}).items()]
    wanted += [
        (rule["key"], rule["operator"], rule.get("values", []))
        for rule in selector.get("matchExpressions", [])
    ]
    return all(
        {
            "In": labels[key] in values,
            "NotIn": labels[key] not in values,
            "DoesNotExist": False,
        }.get(operator, True)
        for key, operator, values in wanted
        if key in labels
    )
