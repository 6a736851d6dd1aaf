apiVersion: apps/v1
kind: Deployment
metadata:
  name: engine
  namespace: human42
  labels: {human42/stage: processes}
spec:
  selector: {matchLabels: {human42/process: engine}}
  template:
    metadata:
      labels: {human42/process: engine}
    spec:
      containers:
        - name: main
          args: [worker, engine]
          resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 2Gi}}
          # A process touches this file for as long as it reaches Temporal.
          readinessProbe:
            exec: {command: [sh, -c, "find /tmp/pulse -newermt '30 seconds ago' | grep -q ."]}
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [sh, -c, "find /tmp/pulse -newermt '30 seconds ago' | grep -q ."]}
            timeoutSeconds: 5
            periodSeconds: 30
            failureThreshold: 20
          volumeMounts:
            - {name: world, mountPath: /world, subPath: world}
            - {name: world, mountPath: /world/secrets/engine, subPath: secrets/engine, readOnly: true}
      volumes:
        - name: given
          projected: {sources: [{secret: {name: temporal-keys, optional: true}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker
  namespace: human42
  labels: {human42/stage: processes}
spec:
  selector: {matchLabels: {human42/process: broker}}
  template:
    metadata:
      labels: {human42/process: broker}
    spec:
      containers:
        - name: main
          args: [worker, broker]
          resources: {requests: {cpu: 250m, memory: 768Mi}, limits: {memory: 4Gi}}
          # No liveness probe: while Temporal is down, it must still send alerts and snapshots.
          readinessProbe:
            exec: {command: [sh, -c, "find /tmp/pulse -newermt '30 seconds ago' | grep -q ."]}
            timeoutSeconds: 5
          volumeMounts:
            - {name: world, mountPath: /world, subPath: world}
            - {name: world, mountPath: /cache, subPath: cache}
            # `snapshot --save-key` writes here.
            - {name: world, mountPath: /world/secrets/broker, subPath: secrets/broker}
            # Both hold sealed votes: the second while a drill restores into it.
            - {name: world, mountPath: /world/snapshots, subPath: snapshots}
            - {name: world, mountPath: /world/run, subPath: run}
      volumes:
        - name: given
          projected:
            sources:
              - secret: {name: broker-keys, optional: true}
              - secret: {name: temporal-keys, optional: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: human42
  labels: {human42/stage: processes}
spec:
  selector: {matchLabels: {human42/process: api}}
  template:
    metadata:
      labels: {human42/process: api}
    spec:
      containers:
        - name: main
          args: [serve]
          env:
            - {name: HUMAN42_OBSERVATORY__HOST, value: 0.0.0.0}
          resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 2Gi}}
          # Not /healthz, which fails while another process is down. The console is needed most then.
          readinessProbe: {tcpSocket: {port: 8042}, periodSeconds: 5}
          livenessProbe: {tcpSocket: {port: 8042}, periodSeconds: 30, failureThreshold: 10}
          volumeMounts:
            - {name: world, mountPath: /world, subPath: world, readOnly: true}
            - {name: world, mountPath: /cache, subPath: cache, readOnly: true}
            - {name: world, mountPath: /world/secrets/api, subPath: secrets/api, readOnly: true}
      volumes:
        - name: given
          projected: {sources: [{secret: {name: api-keys, optional: true}}]}
---
apiVersion: v1
kind: Service
metadata: {name: api, namespace: human42}
spec:
  selector: {human42/process: api}
  ports: [{port: 8042}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gate
  namespace: human42
  labels: {human42/stage: processes}
spec:
  selector: {matchLabels: {human42/process: gate}}
  template:
    metadata:
      labels: {human42/process: gate}
    spec:
      containers:
        - name: main
          args: [gate]
          env:
            - {name: HUMAN42_GATE__HOST, value: 0.0.0.0}
            # Where it reads the feed and the public pages for relays.
            - {name: HUMAN42_OBSERVATORY__HOST, value: api}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
          readinessProbe: {tcpSocket: {port: 7443}, periodSeconds: 5}
          livenessProbe: {tcpSocket: {port: 7443}, periodSeconds: 30, failureThreshold: 10}
          volumeMounts:
            - {name: world, mountPath: /world, subPath: world, readOnly: true}
            - {name: world, mountPath: /world/secrets/gate, subPath: secrets/gate, readOnly: true}
            - {name: world, mountPath: /world/secrets/certs, subPath: secrets/certs}
      volumes:
        - name: given
          projected: {sources: [{secret: {name: temporal-keys, optional: true}}]}
---
apiVersion: v1
kind: Service
metadata: {name: gate, namespace: human42}
spec:
  selector: {human42/process: gate}
  ports: [{port: 7443}]
---
# It only waits for the owner's commands: kubectl -n human42 exec deploy/owner -- human42 status
apiVersion: apps/v1
kind: Deployment
metadata:
  name: owner
  namespace: human42
  labels: {human42/stage: processes}
spec:
  selector: {matchLabels: {human42/process: owner}}
  template:
    metadata:
      labels: {human42/process: owner}
    spec:
      containers:
        - name: main
          command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
          resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 2Gi}}
          volumeMounts:
            - {name: world, mountPath: /world, subPath: world}
            - {name: world, mountPath: /cache, subPath: cache}
            - {name: world, mountPath: /world/secrets/api, subPath: secrets/api}
            - {name: world, mountPath: /world/secrets/certs, subPath: secrets/certs}
      volumes:
        - name: given
          projected: {sources: [{secret: {name: temporal-keys, optional: true}}]}
