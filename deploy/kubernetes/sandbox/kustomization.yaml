# Lets bubblewrap work in the runner's pod, which then checks patches and runs workloads.
# It needs a node that gives pods user namespaces. No Pod Security level but `privileged` allows it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |-
      apiVersion: v1
      kind: Namespace
      metadata:
        name: human42-runner
        labels:
          pod-security.kubernetes.io/enforce: privileged
          pod-security.kubernetes.io/warn: privileged
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: runner, namespace: human42-runner}
      spec:
        template:
          spec:
            hostUsers: false
            securityContext:
              seccompProfile: {type: Unconfined}
              appArmorProfile: {type: Unconfined}
            containers:
              - name: main
                securityContext: {procMount: Unmasked}
