# The part that config/rollout, config/space and config/ehpa have in common. Each of
# them names the namespace, and the controller to run.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [operator.yaml]
