#!/usr/bin/env bash
# Sets a world up in kubectl's current cluster, or upgrades it. deploy/install.sh calls this.
set -euo pipefail

fail() {
  echo "Error: $*" >&2
  exit 1
}

command -v kubectl >/dev/null || fail "kubectl is needed."
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
kubectl kustomize "$1" >"$scratch/world.yaml"

# On the server's side, or each Secret would be copied into an annotation.
apply() {
  kubectl apply --server-side --force-conflicts --validate=strict "$@"
}

stage() {
  apply --filename "$scratch/world.yaml" --selector "$@"
}

until_ready() {
  kubectl wait deployments --all-namespaces --selector "human42/stage=$1" \
    --for=condition=Available --timeout=15m
}

owner() {
  kubectl --namespace human42 exec deployment/owner --container main -- "$@"
}

# Each install gives a new certificate, and revokes the earlier ones.
certify() {
  local duty=$1 namespace=$2 name=cluster-$1 file
  mkdir "$scratch/$duty"
  owner sh -c 'human42 certs renew "$1" 2>/dev/null || human42 certs issue "$1" --duty "$2"' \
    sh "$name" "$duty" >/dev/null
  for file in ca.pem identity.pem; do
    owner cat "/world/secrets/certs/hosts/$name/$file" >"$scratch/$duty/$file"
  done
  kubectl --namespace "$namespace" create secret generic certificate \
    --from-file "$scratch/$duty" --dry-run=client --output yaml | apply --filename -
  owner human42 certs revoke "$name" --older >/dev/null
}

# Takes what to say if it fails.
await_job() {
  local ended='{.status.conditions[?(@.status=="True")].type}' state=
  until [[ $state =~ Complete|Failed ]]; do
    sleep 2
    state=$(kubectl --namespace human42 get job prepare --output "jsonpath=$ended")
  done
  kubectl --namespace human42 logs job/prepare --container main || true
  [[ $state =~ Complete ]] || fail "$1 Mend the cause, and install again."
}

# Only the Job `prepare` has the login and the mounts for this, so it first runs another command.
restore() {
  kubectl --namespace human42 create configmap restore --from-literal "source=$1" \
    --dry-run=client --output yaml | apply --filename -
  kubectl create --filename "$scratch/world.yaml" --dry-run=client --output yaml \
    --selector human42/stage=prepare |
    kubectl patch --local --filename - --patch-file "$(dirname "$0")/restore.yaml" --output yaml |
    apply --filename -
  await_job "Nothing was restored."
  kubectl --namespace human42 delete job/prepare configmap/restore --cascade=foreground
}

if [ $# = 2 ] && [ -n "$(kubectl --namespace human42 get deployments --selector human42/stage --output name)" ]; then
  fail "This cluster runs a world, which is never overwritten."
fi
stage '!human42/stage'
for needed in configmap/config secret/database; do
  kubectl --namespace human42 get "$needed" >/dev/null || fail "Add $needed to $1. See docs/kubernetes-world.md."
done
# Whatever the cluster would refuse is found while the world still runs.
stage 'human42/stage in (processes, hosts)' --dry-run=server >/dev/null
# No process may run the old code, or the old settings, on a database that has moved on.
for namespace in human42-runner human42; do
  kubectl --namespace "$namespace" delete deployments,jobs --selector human42/stage --cascade=foreground
done
[ $# = 1 ] || restore "$2"
stage human42/stage=prepare
await_job "The world could not be prepared, and is stopped."
stage human42/stage=processes
until_ready processes
certify runner human42-runner
certify relay human42
stage human42/stage=hosts
until_ready hosts
echo "Look at it with: kubectl -n human42 exec deploy/owner -- human42 status"
