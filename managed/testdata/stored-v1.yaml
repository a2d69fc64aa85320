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
    metadata: ewogICJmb3JtYXQiOiAxLAogICJsaW5lYWdlIjogIjVOWko2QURPQzVGNkZSTlRPNEZKN0hKSzJQIiwKICAidHlwZSI6ICJ0ZXN0X2Rpc2siLAogICJwcm92aWRlciI6IHsKICAgICJzb3VyY2UiOiAic2V0dGxlLnRlc3Qvc2V0dGxlL21lbW9yeSIsCiAgICAidmVyc2lvbiI6ICIwLjAuMSIKICB9LAogICJncm91cCI6ICJ0ZXN0LnNldHRsZS5kZXYvV2lkZ2V0L2ZpeHR1cmUvdyIsCiAgInVzZWQiOiB0cnVlLAogICJleHBvcnQiOiAiNzYwZGE3ODgzOTdhN2FhNzUwMzI5ODRjZGE0MDE5YzEiCn0K
    state.gz: H4sIAAAAAAAA/5RSTWvjMBC9+1cInfPlkGQht2WXsGQhWZae6hijxlNHxJaMZpySBP/3IpnUsk0L9cHMzHvz5mmke8AYv4BBqRVfs8XI5gTGiFdtiqRFeDgJw8mMOwKCkSLnazZ3aS4ViAwsa7l73q5+/t7/Wm5Wm/+7p/1is/3xZ/t3/q/p1BWVFSFfs3vtCgZQV+YIthQFjDF2d3/GeKFTp1kIJTJInYAD6Fo6gAApSSWeW0iJooFOEttqafRFpmAs8oijA0cgymFiZaZNPC2g0OZ64HHbLBWSUL5D36Wj4PEEhfC2NRv5sCAy8qUiJ+E3WvW0c5JxyEddQikQ37RxtEc8ntlvQEV5g8EEe78ir9xW+h3eLpGMVBnvwHVPn/QZ7OlUlec96KbV16O/OTn4xAVHUChJXiDpbDXqtEe9WX1b3vQMyCkN/PnmP+6gx6k7eexlcce0TEGRpGsyfChBX6tRsVkc1MF7AAAA//8X4NOFoAMAAA==
  metadata:
    annotations:
      settle.dev/format: "1"
      settle.dev/key: test.settle.dev/Widget/fixture/w/disk
    name: settle-test-settle-dev-widget-fixture-w-disk-97d0914dd769cbee12ac4c8e183453b2
  type: settle.dev/record
- data:
    metadata: eyJmb3JtYXQiOjEsInVpZCI6ImFjZmY0YmQyLTYyOTEtNDAzZS1iNDhhLTU1ODE4YjY5ZWU0MyJ9
  metadata:
    annotations:
      settle.dev/format: "1"
      settle.dev/key: test.settle.dev/Widget/fixture/w#owner
    name: settle-test-settle-dev-widget-fixture-w-owner-b0ca81b59cc72da3c5f05df6430f70ab
  type: settle.dev/record
Widget:
  metadata: {}
  spec:
    size: "1"
  status:
    conditions:
    - lastTransitionTime: "2026-12-25T13:30:09Z"
      message: the resources are as the spec has them
      observedGeneration: 1
      reason: Reconciled
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-25T13:30:09Z"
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
