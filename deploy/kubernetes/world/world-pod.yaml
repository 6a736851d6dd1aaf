# Merged into each pod that has a part of the world's volume.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      labels: {human42/volume: world}
    spec:
      # They share files and locks, so they share a node.
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {human42/volume: world}}
      securityContext:
        fsGroup: 10042
        # Otherwise each start would open the secret files to the group, and they would be refused.
        fsGroupChangePolicy: OnRootMismatch
      initContainers:
        # A key must have mode 600, which a Secret's own files can have only for root.
        - name: keys
          image: human42:0.1.0
          command: [find, -L, /given, -maxdepth, "1", -type, f, -exec, install, -m600, -t, /keys, "{}", +]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {memory: 64Mi}}
          volumeMounts:
            - {name: given, mountPath: /given}
            - {name: keys, mountPath: /keys}
      containers:
        - name: main
          image: human42:0.1.0
          env:
            - {name: HUMAN42_HOME, value: /world}
            - {name: HUMAN42_CACHE, value: /cache}
            - {name: HUMAN42_OBSERVATORY__PORT, value: "8042"}
            - {name: HUMAN42_GATE__PORT, value: "7443"}
            - {name: HUMAN42_GATE__LOCAL_RUNNER, value: "false"}
            # A pod has 30 s to stop. Raise both for a slower model.
            - {name: HUMAN42_DRAIN_SECONDS, value: "25"}
          volumeMounts:
            - {name: world, mountPath: /world/config.toml, subPath: world/config.toml, readOnly: true}
            - {name: keys, mountPath: /world/keys, readOnly: true}
      volumes:
        - {name: world, persistentVolumeClaim: {claimName: world}}
        - {name: keys, emptyDir: {medium: Memory, sizeLimit: 4Mi}}
