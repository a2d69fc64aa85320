Secrets:
- data:
    metadata: ewogICJmb3JtYXQiOiAxLAogICJpbnZlbnRvcnkiOiB7CiAgICAibWVtYmVycyI6IFsKICAgICAgewogICAgICAgICJrZXkiOiAiZGlzayIsCiAgICAgICAgInJlY29yZGVkIjogdHJ1ZQogICAgICB9CiAgICBdCiAgfQp9Cg==
  metadata:
    annotations:
      settle.dev/format: "1"
      settle.dev/key: test.settle.dev/Widget/fixture/w
    name: settle-test-settle-dev-widget-fixture-w-56b6c7046169dcc6eefe3887eab9e1f8
  type: settle.dev/record
- data:
    metadata: ewogICJmb3JtYXQiOiAxLAogICJsaW5lYWdlIjogIlFINUlPS1lFS0lCQjdKTk8yVUNQNVpOQ1VXIiwKICAidHlwZSI6ICJ0ZXN0X2Rpc2siLAogICJwcm92aWRlciI6IHsKICAgICJzb3VyY2UiOiAic2V0dGxlLnRlc3Qvc2V0dGxlL21lbW9yeSIsCiAgICAidmVyc2lvbiI6ICIwLjAuMSIKICB9LAogICJncm91cCI6ICJ0ZXN0LnNldHRsZS5kZXYvV2lkZ2V0L2ZpeHR1cmUvdyIsCiAgImV4cG9ydCI6ICI3NjBkYTc4ODM5N2E3YWE3NTAzMjk4NGNkYTQwMTljMSIKfQo=
    state.gz: H4sIAAAAAAAA/5RSTYvbMBC9+1cInfPl0FDIMaHQNJC0h1Baxxg1njoitmQ04yxJ8H9fJJO1bLML64OZmffmzdNIj4AxfgWDUiu+ZF9GNicwRvzXpkhahIeTMJzMuCMgGClyvmRzl+ZSgcjAsn59X2z22z/ftpvV6uuP3X5+WP9c/N2tD7+bTl1RWRHyJXvUrmAAdWVOYEtRwBhjD/dnjBc6dZqFUCKD1Ak4gG6lAwiQklTipYWUKBroLLGtlkZfZQrGIs84OnIEohwmVmbaxNMCCm1uRx63zVIhCeU79F06Cp7OUAhvW7ORDwsiI/9V5CT8Rquedk4yDvmoSygF4os2jvaMxzP7Dago7zCYYO9X5JXbSr/D2yWSkSrjHbju6ZO+gD2dqvK8B921+nj0JycH77jgCAolySskna1GnfaoN6tvy5ueATmlgT/f/Nsd9Dh1J4+9LO6YlikoknRLhg8l6Gs1KjaLgzp4DQAA//99+CZxoAMAAA==
  metadata:
    annotations:
      settle.dev/format: "1"
      settle.dev/key: test.settle.dev/Widget/fixture/w/disk
    name: settle-test-settle-dev-widget-fixture-w-disk-97d0914dd769cbee12ac4c8e183453b2
  type: settle.dev/record
- data:
    metadata: eyJmb3JtYXQiOjEsInVpZCI6ImJhMzhlYjBkLTcwMDMtNDk0MC1iMDY0LTA1OTM0MTI4MjQ1MSJ9
  metadata:
    annotations:
      settle.dev/format: "1"
      settle.dev/key: test.settle.dev/Widget/fixture/w/#owner
    name: settle-test-settle-dev-widget-fixture-w-owner-02ec35c3894ad24be33f61be72b2c183
  type: settle.dev/record
Widget:
  metadata: {}
  spec:
    size: "1"
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T13:10:13Z"
      message: the resources are as the spec has them
      observedGeneration: 1
      reason: Reconciled
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-25T13:10:13Z"
      message: the resources are as the spec has them
      observedGeneration: 1
      reason: Reconciled
      status: "True"
      type: Synced
    connectionSecret: w-connection
    observedGeneration: 1
    resources:
    - id: test_disk-1
      key: disk
      recorded: true
      state: Ready
      type: test_disk
