# Objects as the first release stored them. Every later one must read them
# whole, so add to this file and change nothing in it.

# Its second stage is draining.
apiVersion: rollout.settle.dev/v1alpha1
kind: RolloutOrchestrator
metadata: {name: web, namespace: default, generation: 2}
spec:
  rolloutStrategy: availability
  routeRef: {kind: HTTPRoute, name: web, sectionName: main}
  targetRevisions:
    - {revisionName: web-v2, percent: 100, tag: next, minScale: 2, maxScale: 50}
status:
  observedGeneration: 2
  conditions:
    - type: Ready
      status: "False"
      reason: WaitingForRouter
      message: the router serves web-v1=80,web-v2=20, and older requests are draining
      observedGeneration: 2
      lastTransitionTime: "2026-01-01T00:00:00Z"
  initialRevisions:
    - {revisionName: web-v1, percent: 100}
  targetRevisions:
    - {revisionName: web-v2, percent: 100, tag: next, minScale: 2, maxScale: 50}
  stageRevisionStatus:
    - {revisionName: web-v2, percent: 10, tag: next, minScale: 2, maxScale: 50}
    - {revisionName: web-v1, percent: 90}
  stageTargetRevisions:
    - {revisionName: web-v2, percent: 20, tag: next, minScale: 2, maxScale: 50, direction: up, targetReplicas: 4}
    - {revisionName: web-v1, percent: 80, direction: down, targetReplicas: 16}
  targetFinishTime: "2026-01-01T00:02:30.000000Z"
  writtenSplit: {web-v1: 80, web-v2: 20}
  confirmedAt: "2026-01-01T00:00:41.250000Z"
  replicas: 20
  revisions: [web-v1, web-v2]
  finishedStages: 1
---
# Every field at once, which no real rollout has.
apiVersion: rollout.settle.dev/v1alpha1
kind: RolloutOrchestrator
metadata: {name: everything}
spec:
  routeRef: {kind: Service, name: shop}
  replicas: 10
  targetRevisions: &split
    - revisionName: shop-00002
      configurationName: shop
      latestRevision: true
      percent: 100
      tag: current
      url: https://current-shop.example.com
      direction: up
      targetReplicas: 10
      minScale: 2
      maxScale: 50
  initialRevisions: *split
status:
  initialRevisions: *split
  targetRevisions: *split
  stageRevisionStatus: *split
  stageTargetRevisions: *split
  finished: true
  abortReason: "the gate refused to go on: error rate 9%"
