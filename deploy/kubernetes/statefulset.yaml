# Three replicas of examples/blockstore, each with a gateway and its keeper as native sidecars
# (Kubernetes 1.29 or later; 1.32 to replace only the sidecar). Make the key first:
#   seamgate keygen | kubectl create secret generic seamgate-key --from-file=cluster.key=/dev/stdin
apiVersion: v1
kind: Service
metadata:
  name: store
spec:
  clusterIP: None
  # Gateways look for their seeds before their pods are ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: store
  ports:
    - {name: links, port: 7470, protocol: TCP}
    - {name: gossip, port: 7470, protocol: UDP}
    - {name: metrics, port: 9470, protocol: TCP}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: store
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: store
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  serviceName: store
  replicas: 3
  podManagementPolicy: Parallel
  # Readiness never waits for a peer. This gives a new pod time to join before the next one goes.
  minReadySeconds: 10
  selector:
    matchLabels:
      app.kubernetes.io/name: store
  template:
    metadata:
      labels:
        app.kubernetes.io/name: store
    spec:
      automountServiceAccountToken: false
      # A Service named seamgate would otherwise set SEAMGATE_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: seamgate
          image: seamgate:RELEASE
          # This makes it a sidecar: it starts before the service and stops after it.
          restartPolicy: Always
          args:
            - run
            - --name=$(POD_NAME)
            - --cluster=store
            - --listen=$(POD_IP)
            - --join=store-0.store,store-1.store,store-2.store
            - --key-file=/etc/seamgate/cluster.key
            - --http=:9470
            - --memory=256MiB
            - --log-format=json
          env:
            # Every user may write to the top of an emptyDir, so the sockets go one level down.
            - {name: SEAMGATE_DIR, value: /run/pod/seamgate}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: links, containerPort: 7470, protocol: TCP}
            - {name: gossip, containerPort: 7470, protocol: UDP}
            - {name: metrics, containerPort: 9470, protocol: TCP}
          startupProbe:
            httpGet: {path: /readyz, port: 9470}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: 9470}
            periodSeconds: 5
            timeoutSeconds: 5
          # Slow to act, since the kubelet delays each further restart.
          livenessProbe:
            httpGet: {path: /healthz, port: 9470}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests: {cpu: 250m, memory: 320Mi}
            # During a takeover two gateways run.
            limits: {memory: 640Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: run, mountPath: /run/pod}
            - {name: key, mountPath: /etc/seamgate, readOnly: true}
        # It holds forwarded connections while the gateway's container restarts. Sidecars stop
        # in the reverse order, so when the pod ends, the gateway tells the far ends at once.
        - name: keeper
          # Do not change both images in one step: one of the two must live.
          image: seamgate:RELEASE
          restartPolicy: Always
          args: [keep, --log-format=json]
          env:
            - {name: SEAMGATE_DIR, value: /run/pod/seamgate}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: run, mountPath: /run/pod}
      containers:
        - name: blockstore
          image: seamgate-blockstore:RELEASE
          args: [-dir=/run/pod/seamgate, serve, /data/blocks]
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: run, mountPath: /run/pod}
            - {name: data, mountPath: /data}
      volumes:
        - name: run
          emptyDir: {medium: Memory}
        - name: key
          secret: {secretName: seamgate-key, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
