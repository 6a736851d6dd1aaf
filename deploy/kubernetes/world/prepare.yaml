apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: world, namespace: human42}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 20Gi}}
---
# The only one that is given the login which owns the database.
apiVersion: batch/v1
kind: Job
metadata:
  name: prepare
  namespace: human42
  labels: {human42/stage: prepare}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 3600
  template:
    metadata:
      labels: {human42/process: prepare}
    spec:
      restartPolicy: Never
      initContainers:
        # The volume's parts, and the mount points that a read-only part cannot grow.
        # The settings go there too, so that a pod that restarts keeps those that were prepared.
        - name: folders
          image: human42:0.1.0
          command: [sh, -ec]
          args:
            - |
              cp -ru /cache /world /world/run /world/secrets /world/snapshots /volume
              cp /config/config.toml /volume/world
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 64Mi}}
          volumeMounts:
            - {name: world, mountPath: /volume}
            - {name: config, mountPath: /config}
      containers:
        - name: main
          args: [prepare]
          env:
            - name: HUMAN42_DATABASE_URL
              valueFrom: {secretKeyRef: {name: database, key: url}}
            - {name: HUMAN42_OBSERVATORY__HOST, value: api}
            - {name: HUMAN42_GATE__HOST, value: gate}
          resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
          volumeMounts:
            - {name: world, mountPath: /world, subPath: world}
            - {name: world, mountPath: /cache, subPath: cache}
            - {name: world, mountPath: /world/secrets, subPath: secrets}
      volumes:
        - {name: config, configMap: {name: config}}
        - name: given
          projected: {sources: [{secret: {name: temporal-keys, optional: true}}]}
