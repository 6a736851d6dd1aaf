# Everything is closed, apart from DNS and what the policies after these two open.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-dns, namespace: human42}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-dns, namespace: human42-runner}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
      ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-gate, namespace: human42-runner}
spec:
  podSelector: {matchLabels: {human42/process: runner}}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: human42}}
          podSelector: {matchLabels: {human42/process: gate}}
      ports: [{port: 7443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-gate, namespace: human42}
spec:
  podSelector:
    matchExpressions:
      - {key: human42/process, operator: In, values: [relay, owner]}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {human42/process: gate}}}]
      ports: [{port: 7443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-api, namespace: human42}
spec:
  podSelector:
    matchExpressions:
      - {key: human42/process, operator: In, values: [gate, owner]}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {human42/process: api}}}]
      ports: [{port: 8042}]
---
# This and the next go by port. Narrow each to your server's address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-postgres, namespace: human42}
spec:
  podSelector: {matchLabels: {human42/volume: world}}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-temporal, namespace: human42}
spec:
  podSelector:
    matchExpressions:
      - {key: human42/process, operator: In, values: [prepare, engine, broker, gate, owner]}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 7233}]
---
# Private and link-local addresses stay closed, since a cloud hands out the node's credentials there.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-internet, namespace: human42}
spec:
  podSelector:
    matchExpressions:
      - {key: human42/process, operator: In, values: [prepare, engine, broker, api, owner]}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: {cidr: "2000::/3"}
      ports: [{port: 443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-visitors, namespace: human42}
spec:
  podSelector:
    matchExpressions:
      - {key: human42/process, operator: In, values: [api, relay]}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8042}]
---
# The gate itself refuses whoever has no certificate.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-hosts, namespace: human42}
spec:
  podSelector: {matchLabels: {human42/process: gate}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7443}]
