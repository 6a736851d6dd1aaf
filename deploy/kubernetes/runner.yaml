# What the Kubernetes runner needs in a cluster. See docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: human42-jobs
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# The runner's identity. No job runs as it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: human42-runner
  namespace: human42-jobs
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: human42-runner
  namespace: human42-jobs
rules:
  # It patches a Job to show that it is still in use.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, patch, delete]
  # Only an event says why a Job has no pod.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  # A WebSocket opens with `get`, and newer API servers ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # It checks the policies before each job, and cannot change them.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: human42-runner
  namespace: human42-jobs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: human42-runner
subjects:
  - kind: ServiceAccount
    name: human42-runner
    namespace: human42-jobs
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: human42-jobs
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# For jobs to which the owner has granted the network: the cluster's DNS and public addresses.
# Private and link-local ones stay closed, since a cloud hands out the node's credentials there.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: granted-egress
  namespace: human42-jobs
spec:
  podSelector:
    matchLabels:
      human42/network: granted
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
      ports:
        - { protocol: UDP, port: 53 }
        - { protocol: TCP, port: 53 }
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3
