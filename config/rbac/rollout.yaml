---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-rollout
rules:
- apiGroups:
  - ""
  resourceNames:
  - config-rolloutorchestrator
  resources:
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments/scale
  verbs:
  - update
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - httproutes
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rollout.settle.dev
  resources:
  - rolloutorchestrators
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rollout.settle.dev
  resources:
  - rolloutorchestrators/status
  verbs:
  - update
- apiGroups:
  - serving.knative.dev
  resources:
  - revisions
  - services
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - serving.knative.dev
  resources:
  - routes
  verbs:
  - get
  - list
  - watch
