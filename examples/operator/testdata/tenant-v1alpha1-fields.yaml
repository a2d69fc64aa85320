# The fields of approval, references and drift.
apiVersion: example.settle.dev/v1alpha1
kind: Tenant
metadata: {name: reports, labels: {fixture: "true"}}
spec:
  approvalPolicy: Destructive
  connectionLimit: 20
  privileges: [CONNECT]
  upstream: {name: acme, namespace: shop}
status:
  pendingPlan:
    digest: 5d41402abc4b2a76b9719d911017c592
    command: kubectl annotate --overwrite tenant.example.settle.dev/reports -n shop 'settle.dev/approve=5d41402abc4b2a76b9719d911017c592'
    changes: ['delete postgresql_grant "upstream"']
  lastDrift:
    time: "2026-12-26T12:00:00Z"
    resources:
      - {key: role, paths: [connection_limit]}
      - {key: database, vanished: true}
