apiVersion: v1
kind: Namespace
metadata:
  name: human42
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Apart, so that what the mind wrote never runs where the world's volume and secrets can be mounted.
apiVersion: v1
kind: Namespace
metadata:
  name: human42-runner
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
