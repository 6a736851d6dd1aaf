# Each of these holds only a certificate, so it can run on any node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runner
  namespace: human42-runner
  labels: {human42/stage: hosts}
spec:
  selector: {matchLabels: {human42/process: runner}}
  template:
    metadata:
      labels: {human42/process: runner}
    spec:
      containers:
        - name: main
          image: human42-runner:0.1.0
          args: [worker, runner, --gate, "gate.human42.svc:7443", --certificate, /certificate]
          resources: {requests: {cpu: 100m, memory: 512Mi}, limits: {memory: 8Gi}}
          readinessProbe:
            exec: {command: [sh, -c, "find /tmp/pulse -newermt '30 seconds ago' | grep -q ."]}
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [sh, -c, "find /tmp/pulse -newermt '30 seconds ago' | grep -q ."]}
            timeoutSeconds: 5
            periodSeconds: 30
            failureThreshold: 20
          volumeMounts:
            - {name: certificate, mountPath: /certificate, readOnly: true}
      volumes:
        - {name: certificate, secret: {secretName: certificate}}  # pragma: allowlist secret
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: relay
  namespace: human42
  labels: {human42/stage: hosts}
spec:
  selector: {matchLabels: {human42/process: relay}}
  template:
    metadata:
      labels: {human42/process: relay}
    spec:
      containers:
        - name: main
          image: human42:0.1.0
          args: [relay, --gate, "gate:7443", --certificate, /certificate, --host, 0.0.0.0]
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
          readinessProbe: {httpGet: {path: /healthz, port: 8042}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {tcpSocket: {port: 8042}, periodSeconds: 30, failureThreshold: 10}
          volumeMounts:
            - {name: certificate, mountPath: /certificate, readOnly: true}
      volumes:
        - {name: certificate, secret: {secretName: certificate}}  # pragma: allowlist secret
---
apiVersion: v1
kind: Service
metadata: {name: relay, namespace: human42}
spec:
  selector: {human42/process: relay}
  ports: [{port: 8042}]
