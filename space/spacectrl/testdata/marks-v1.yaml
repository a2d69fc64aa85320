# What the controllers store in the metadata of a Space, and of the objects that the
# set settle-system/team has applied. Never edit this.
space:
  apiVersion: space.settle.dev/v1alpha1
  kind: Space
  metadata:
    name: team
    labels: {space.settle.dev/parent-space: org}
namespace:
  apiVersion: v1
  kind: Namespace
  metadata:
    name: team-dev
    labels: {space.settle.dev/space: team}
    annotations:
      space.settle.dev/owner: 0c1f6a52-7a3e-4b8e-9d55-3f1b2a6c9e70
      space.settle.dev/origin: settle-system/team/0c1f6a52-7a3e-4b8e-9d55-3f1b2a6c9e70
      space.settle.dev/kinds: ResourceQuota,RoleBinding.rbac.authorization.k8s.io
retained:
  apiVersion: v1
  kind: Namespace
  metadata:
    name: team-stage
    annotations:
      space.settle.dev/owner: 0c1f6a52-7a3e-4b8e-9d55-3f1b2a6c9e70
      space.settle.dev/origin: retained
binding:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    namespace: team-dev
    name: people
    annotations:
      space.settle.dev/owner: 0c1f6a52-7a3e-4b8e-9d55-3f1b2a6c9e70
      space.settle.dev/additions: allow
      space.settle.dev/holders: '[{"role":"admin","username":"ada"},{"role":"viewer","username":"","group":"auditors"}]'
