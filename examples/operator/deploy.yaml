# Runs the image of the Dockerfile beside this file:
#
#   kubectl apply --server-side -f config/crd -f config/rbac -f examples/operator/deploy.yaml
#
# For more shards, copy the Deployment under another name and label, and give
# each its own -shard.
apiVersion: v1
kind: Namespace
metadata: {name: settle-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: operator, namespace: settle-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator, namespace: settle-system}
spec:
  replicas: 2 # one leads, and one stands by
  selector:
    matchLabels: {app: settle-operator, shard: "0"}
  template:
    metadata:
      labels: {app: settle-operator, shard: "0"}
    spec:
      serviceAccountName: operator
      terminationGracePeriodSeconds: 40 # running changes are drained first
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: settle-operator
          imagePullPolicy: IfNotPresent
          args:
            - -namespace=settle-system
            - -shard=0/1
            - -leader-elect
            - -plugins=/plugins
            - -metrics-address=:8080
            - -health-address=:8081
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp} # for the providers' sockets
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: settle-managed}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-managed}
subjects: [{kind: ServiceAccount, name: operator, namespace: settle-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: settle-rollout}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-rollout}
subjects: [{kind: ServiceAccount, name: operator, namespace: settle-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: settle-ehpa}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-ehpa}
subjects: [{kind: ServiceAccount, name: operator, namespace: settle-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: settle-space}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-space}
subjects: [{kind: ServiceAccount, name: operator, namespace: settle-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: settle-space-member}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-space-member}
subjects: [{kind: ServiceAccount, name: operator, namespace: settle-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: settle-leader-election, namespace: settle-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-leader-election}
subjects: [{kind: ServiceAccount, name: operator, namespace: settle-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: settle-space-set-writer, namespace: settle-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-space-set-writer}
subjects: [{kind: ServiceAccount, name: operator, namespace: settle-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: settle-space-template-reader, namespace: settle-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-space-template-reader}
subjects: [{kind: ServiceAccount, name: operator, namespace: settle-system}]
