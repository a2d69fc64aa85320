apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: settle-rollout-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-rollout}
subjects: [{kind: ServiceAccount, name: operator}]
