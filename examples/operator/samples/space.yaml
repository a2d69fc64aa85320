# Two Spaces on the tier of space-tier.yaml. Ada is admin of both, by one
# binding; Lin can only look at team-a.
apiVersion: space.settle.dev/v1alpha1
kind: Space
metadata: {name: org, namespace: settle-system}
spec: {targetCluster: local, tierName: base}
---
apiVersion: space.settle.dev/v1alpha1
kind: Space
metadata:
  name: team-a
  namespace: settle-system
  annotations:
    space.settle.dev/feature: isolated
spec: {targetCluster: local, tierName: base, parentSpace: org}
---
apiVersion: space.settle.dev/v1alpha1
kind: SpaceBinding
metadata: {name: org-ada, namespace: settle-system}
spec: {space: org, masterUserRecord: ada, spaceRole: admin}
---
apiVersion: space.settle.dev/v1alpha1
kind: SpaceBinding
metadata: {name: team-a-lin, namespace: settle-system}
spec: {space: team-a, masterUserRecord: lin, spaceRole: viewer}
