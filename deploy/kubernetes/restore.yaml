# install.sh merges this into the Job `prepare`, to restore a world before it is prepared.
spec:
  backoffLimit: 0
  activeDeadlineSeconds: null
  template:
    spec:
      containers:
        - name: main
          command: [sh, -ec]
          args:
            - |
              key=/world/keys/snapshots.key
              if [ -e "$key" ]; then set -- --key "$key"; fi
              exec human42 restore --verify "$@" -- "$SOURCE"
          env:
            - name: SOURCE
              valueFrom: {configMapKeyRef: {name: restore, key: source}}
      volumes:
        - name: given
          projected:
            sources:
              - secret: {name: broker-keys}
              - secret: {name: temporal-keys, optional: true}
