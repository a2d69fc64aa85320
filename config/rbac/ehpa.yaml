---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-ehpa
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - '*'
  resources:
  - '*/scale'
  verbs:
  - get
  - update
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - autoscaling.settle.dev
  resources:
  - effectivehorizontalpodautoscalers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - autoscaling.settle.dev
  resources:
  - effectivehorizontalpodautoscalers/finalizers
  - effectivehorizontalpodautoscalers/status
  - substitutes/status
  - timeseriespredictions/status
  verbs:
  - update
- apiGroups:
  - autoscaling.settle.dev
  resources:
  - substitutes
  - timeseriespredictions
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
