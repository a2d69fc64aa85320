# Every field of Spec, Status and SecretKeyRef in the first release.
spec:
  deletionPolicy: Orphan
  observeOnly: true
  connectionSecretName: login
status:
  observedGeneration: 3
  conditions:
    - {type: Ready, status: "True", observedGeneration: 3, lastTransitionTime: "2026-12-25T13:30:09Z", reason: Reconciled, message: the resources are as the spec has them}
    - {type: Synced, status: "False", observedGeneration: 3, lastTransitionTime: "2026-12-25T14:00:00Z", reason: Drifted, message: the role differs}
  resources:
    - {key: role, type: postgresql_role, id: shop_acme, state: Drifted, recorded: true}
  connectionSecretName: login
ref: {name: chosen, key: password}
