# "kubectl apply -k config/space" installs this controller alone: see docs/space.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: settle-space
resources: [generated.yaml, ../operator, bindings.yaml]
sortOptions: {order: fifo} # an admission policy comes before the role that it guards
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: -controllers=space}
