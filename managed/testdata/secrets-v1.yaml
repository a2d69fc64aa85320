- data:
    metadata: ewogICJmb3JtYXQiOiAxLAogICJpbnZlbnRvcnkiOiB7CiAgICAibWVtYmVycyI6IFsKICAgICAgewogICAgICAgICJrZXkiOiAiZGlzayIsCiAgICAgICAgInJlY29yZGVkIjogdHJ1ZQogICAgICB9CiAgICBdCiAgfQp9Cg==
  metadata:
    annotations:
      settle.dev/format: "1"
      settle.dev/key: test.settle.dev/Widget/fixture/w
    labels:
      settle.dev/record: "true"
    name: settle-test-settle-dev-widget-fixture-w-56b6c7046169dcc6eefe3887eab9e1f8
  type: settle.dev/record
- data:
    metadata: ewogICJmb3JtYXQiOiAxLAogICJsaW5lYWdlIjogIklOQkg2WjRaTEkzR09MRlAyTkJXTEVFVUdHIiwKICAidHlwZSI6ICJ0ZXN0X2Rpc2siLAogICJwcm92aWRlciI6IHsKICAgICJzb3VyY2UiOiAic2V0dGxlLnRlc3Qvc2V0dGxlL21lbW9yeSIsCiAgICAidmVyc2lvbiI6ICIwLjAuMSIKICB9LAogICJncm91cCI6ICJ0ZXN0LnNldHRsZS5kZXYvV2lkZ2V0L2ZpeHR1cmUvdyIsCiAgInVzZWQiOiB0cnVlLAogICJleHBvcnQiOiAiNzYwZGE3ODgzOTdhN2FhNzUwMzI5ODRjZGE0MDE5YzEiCn0K
    state.gz: H4sIAAAAAAAA/5RSTYvjMAy951cYn/uVbtlDj4Vut1C6e1kWmobgaTSpaWIHS+nQlvz3wQ6dOAkzMDkESe/p6Vn2I2CMX8Gg1Iov2WJkcwJjxKs2RdIiPJyE4WTGHQHBSJHzJZu7NJcKRAaWtd2vfv88LA677Y/Nn92vv/P96v9uvf632TSduqKyIuRL9qhdwQDqypzAlqKAMcYe7s8YL3TqNAuhRAapE3AA3UoHECAlqcRLCylRNNBZYlstjb7KFIxFnnF05AhEOUyszLSJpwUU2tyOPG6bpUISynfou3QUPJ2hEN62ZiMfFkRGvlTkJPxGq552TjIO+ahLKAXimzaO9ozHM/sNqCjvMJhg71fkldtKv8PbJZKRKuMduO7pk76APZ2q8rwH3bX6evQ3JwefuOAICiXJKySdrUad9qg3q2/Lm54BOaWBP9/8xx30OHUnj70s7piWKSiSdEuGDyXoazUqNouDOngPAAD//0vf0cSgAwAA
  metadata:
    annotations:
      settle.dev/format: "1"
      settle.dev/key: test.settle.dev/Widget/fixture/w/disk
    labels:
      settle.dev/record: "true"
    name: settle-test-settle-dev-widget-fixture-w-disk-97d0914dd769cbee12ac4c8e183453b2
  type: settle.dev/record
- data:
    metadata: eyJmb3JtYXQiOjEsInVpZCI6ImRmN2Y2ZmM4LTA2ZTUtNDM4Yy04YTIyLTdlZjI4ZGYzNzVhOSJ9
  metadata:
    annotations:
      settle.dev/format: "1"
      settle.dev/key: test.settle.dev/Widget/fixture/w#owner
    labels:
      settle.dev/record: "true"
    name: settle-test-settle-dev-widget-fixture-w-owner-b0ca81b59cc72da3c5f05df6430f70ab
  type: settle.dev/record
