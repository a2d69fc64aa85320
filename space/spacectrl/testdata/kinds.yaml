apiVersion: space.settle.dev/v1alpha1
kind: TierTemplate
metadata: {name: cluster}
spec:
  template:
    parameters: [{name: PRIORITY, value: "7"}]
    objects:
      - apiVersion: scheduling.k8s.io/v1
        kind: PriorityClass
        metadata: {name: "${MEMBER_OPERATOR_NAMESPACE}"}
        value: ${{PRIORITY}}
---
apiVersion: space.settle.dev/v1alpha1
kind: TierTemplate
metadata: {name: kinds}
spec:
  template:
    objects:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: "${MEMBER_OPERATOR_NAMESPACE}-${SPACE_NAME}-dev"}
      - apiVersion: v1
        kind: ServiceAccount
        metadata: {name: default}
        automountServiceAccountToken: false
      # The server rewrites this quantity, which must not look like drift.
      - apiVersion: v1
        kind: LimitRange
        metadata: {name: limits}
        spec: {limits: [{type: Container, max: {cpu: "0.5"}}]}
      - apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: {name: isolated, annotations: {space.settle.dev/feature: isolated}}
        spec: {podSelector: {}}
      - apiVersion: absent.example.com/v1
        kind: Widget
        metadata: {name: optional, annotations: {space.settle.dev/optional-resource: "true"}}
---
apiVersion: space.settle.dev/v1alpha1
kind: TierTemplate
metadata: {name: escapes}
spec:
  template:
    objects:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: "${MEMBER_OPERATOR_NAMESPACE}-${SPACE_NAME}-dev"}
      - apiVersion: scheduling.k8s.io/v1
        kind: PriorityClass
        metadata: {name: "${MEMBER_OPERATOR_NAMESPACE}"}
        value: 8
---
apiVersion: space.settle.dev/v1alpha1
kind: TierTemplate
metadata: {name: demoted}
spec:
  template:
    objects:
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: "admin-${USERNAME}"}
        roleRef: {kind: ClusterRole, name: view}
        subjects: [{kind: User, name: "${USERNAME}"}]
