apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: settle-ehpa-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-ehpa}
subjects: [{kind: ServiceAccount, name: operator}]
