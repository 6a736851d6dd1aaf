# A world, on a PostgreSQL and a Temporal of your own. docs/kubernetes-world.md explains it.
# `deploy/install.sh kubernetes` applies it in the order of the label human42/stage.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - prepare.yaml
  - processes.yaml
  - hosts.yaml
  - policies.yaml
patches:
  - path: every-pod.yaml
    target: {labelSelector: human42/stage}
  - path: world-pod.yaml
    target: {labelSelector: "human42/stage in (prepare, processes)"}
