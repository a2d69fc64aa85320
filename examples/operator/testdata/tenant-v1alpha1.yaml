# Every field of a Tenant in the first release. A later one adds objects, and changes none.
apiVersion: example.settle.dev/v1alpha1
kind: Tenant
metadata: {name: acme, labels: {fixture: "true"}}
spec:
  deletionPolicy: Orphan
  observeOnly: true
  connectionSecretName: login
  connectionLimit: 0
  privileges: [CONNECT, TEMPORARY]
  passwordSecretRef: {name: chosen, key: password}
  rotation: march
  adopt: true
status:
  observedGeneration: 3
  conditions:
    - {type: Ready, status: "True", observedGeneration: 3, lastTransitionTime: "2026-12-25T13:30:09Z", reason: Reconciled, message: the resources are as the spec has them}
    - {type: Synced, status: "False", observedGeneration: 3, lastTransitionTime: "2026-12-25T14:00:00Z", reason: Drifted, message: the role differs}
  resources:
    - {key: role, type: postgresql_role, id: shop_acme, state: Drifted, recorded: true}
  connectionSecretName: login
  database: shop_acme
