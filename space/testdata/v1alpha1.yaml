# Objects as the first release stored them. Every later one must read them
# whole, so add to this file and change nothing in it.
apiVersion: space.settle.dev/v1alpha1
kind: Space
metadata: {name: stored}
spec: {targetCluster: west, targetClusterRoles: [tenant], tierName: stored, parentSpace: org, disableInheritance: true}
status:
  targetCluster: east
  clusters: [east, west]
  provisionedNamespaces: [{name: stored-dev, type: default}]
  grants: [{username: ada, spaceRole: admin, space: stored}]
  conditions:
    - {type: Ready, status: "False", reason: Retargeting, message: waiting for cluster west, observedGeneration: 2, lastTransitionTime: "2026-01-01T00:00:00Z"}
---
apiVersion: space.settle.dev/v1alpha1
kind: SpaceBinding
metadata: {name: stored}
spec: {space: stored, masterUserRecord: ada, spaceRole: admin}
---
apiVersion: space.settle.dev/v1alpha1
kind: NSTemplateTier
metadata: {name: stored}
spec:
  namespaces: [{templateRef: stored-dev-1}]
  clusterResources: {templateRef: stored-cluster-1}
  spaceRoles: {admin: {templateRef: stored-admin-1}}
  parameters: [{name: PODS, value: "20"}]
---
apiVersion: space.settle.dev/v1alpha1
kind: TierTemplate
metadata: {name: stored-dev-1}
spec:
  tierName: stored
  type: dev
  revision: "1"
  template:
    parameters: [{name: PODS, value: "10", required: true}]
    objects: [{apiVersion: v1, kind: Namespace, metadata: {name: "${SPACE_NAME}-dev"}}]
---
apiVersion: space.settle.dev/v1alpha1
kind: NSTemplateSet
metadata: {name: stored}
spec:
  tierName: stored
  namespaces: [{templateRef: stored-dev-1}]
  clusterResources: {templateRef: stored-cluster-1}
  spaceRoles: [{role: admin, templateRef: stored-admin-1, usernames: [ada]}]
  parameters: [{name: PODS, value: "20"}]
status:
  provisionedNamespaces: [{name: stored-dev, type: default}]
  inventory:
    - {kind: Namespace, name: stored-dev}
    - group: rbac.authorization.k8s.io
      kind: RoleBinding
      namespace: stored-dev
      name: admin-ada
      holders: [{role: admin, username: ada}]
      uid: 6c1e0c4e-8f0b-4c55-9d5e-0f3a2b7c9d11
      digest: 5f2b9c0d41e7a83b6c19d0fe
  conditions:
    - {type: Ready, status: "True", reason: Provisioned, message: "", observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}
