# What the controller, and people, store in the metadata of objects. Never edit this.
user:
  namespace: finance
  name: reports
  finalizers: [settle.dev/managed]
  labels:
    uses.settle.dev/39e4665ac1a1925da9e8ea522e5b724a: "true"
  annotations:
    settle.dev/uses: Tenant.example.settle.dev/shop/acme
used:
  namespace: shop
  name: acme
  annotations:
    settle.dev/used-by: Tenant.example.settle.dev/*
steered:
  uid: 0c1f6a52-7a3e-4b8e-9d55-3f1b2a6c9e70
  annotations:
    settle.dev/paused: "true"
    settle.dev/resolve: INBH6Z4Z=stopped
    settle.dev/take-over: 0c1f6a52-7a3e-4b8e-9d55-3f1b2a6c9e70
    settle.dev/forget: key,request
    settle.dev/approve: 5d41402abc4b2a76b9719d911017c592
    settle.dev/keep-tainted: role
    settle.dev/allow-replace: role,database
    settle.dev/allow-recreate: role
    settle.dev/orphan: a%2Cb,c
connectionSecret:
  annotations:
    settle.dev/connection-of: Tenant.example.settle.dev/shop/acme
writersLease:
  labels:
    settle.dev/writer: "true"
