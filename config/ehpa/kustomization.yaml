# "kubectl apply -k config/ehpa" installs this controller alone: see docs/ehpa.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: settle-ehpa
resources: [generated.yaml, ../operator, bindings.yaml]
sortOptions: {order: fifo} # an admission policy comes before the role that it guards
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: -controllers=ehpa}
