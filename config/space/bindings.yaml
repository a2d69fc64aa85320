apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: settle-space-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-space}
subjects: [{kind: ServiceAccount, name: operator}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: settle-space-member-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-space-member}
subjects: [{kind: ServiceAccount, name: operator}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: set-writer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-space-set-writer}
subjects: [{kind: ServiceAccount, name: operator}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: template-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-space-template-reader}
subjects: [{kind: ServiceAccount, name: operator}]
