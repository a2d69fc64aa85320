apiVersion: space.settle.dev/v1alpha1
kind: NSTemplateTier
metadata: {name: base}
spec:
  namespaces: [{templateRef: base-dev-1}]
  spaceRoles:
    admin: {templateRef: base-admin-1}
    viewer: {templateRef: base-viewer-1}
---
apiVersion: space.settle.dev/v1alpha1
kind: Space
metadata: {name: org}
spec: {tierName: base}
---
apiVersion: space.settle.dev/v1alpha1
kind: SpaceBinding
metadata: {name: org-ada-admin}
spec: {space: org, masterUserRecord: ada, spaceRole: admin}
---
apiVersion: space.settle.dev/v1alpha1
kind: SpaceBinding
metadata: {name: org-lin-viewer}
spec: {space: org, masterUserRecord: lin, spaceRole: viewer}
---
apiVersion: space.settle.dev/v1alpha1
kind: Space
metadata: {name: team-a}
spec: {tierName: base, parentSpace: org}
---
apiVersion: space.settle.dev/v1alpha1
kind: SpaceBinding
metadata: {name: team-a-ada-viewer}
spec: {space: team-a, masterUserRecord: ada, spaceRole: viewer}
---
apiVersion: space.settle.dev/v1alpha1
kind: SpaceBinding
metadata: {name: team-a-kim-admin}
spec: {space: team-a, masterUserRecord: kim, spaceRole: admin}
---
apiVersion: space.settle.dev/v1alpha1
kind: Space
metadata: {name: team-b}
spec: {tierName: base, parentSpace: org, disableInheritance: true}
---
apiVersion: space.settle.dev/v1alpha1
kind: SpaceBinding
metadata: {name: team-b-sam-admin}
spec: {space: team-b, masterUserRecord: sam, spaceRole: admin}
---
apiVersion: space.settle.dev/v1alpha1
kind: Space
metadata: {name: app-a}
spec: {tierName: base, parentSpace: team-a}
---
apiVersion: space.settle.dev/v1alpha1
kind: SpaceBinding
metadata: {name: app-a-lin-admin}
spec: {space: app-a, masterUserRecord: lin, spaceRole: admin}
---
apiVersion: space.settle.dev/v1alpha1
kind: SpaceBinding
metadata: {name: app-a-lin-viewer}
spec: {space: app-a, masterUserRecord: lin, spaceRole: viewer}
---
apiVersion: space.settle.dev/v1alpha1
kind: Space
metadata: {name: app-b}
spec: {tierName: base, parentSpace: team-b}
