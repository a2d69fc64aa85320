# What the controller, and people, store in the metadata of objects. Never edit this.
orchestrator:
  metadata:
    name: web
    finalizers: [rollout.settle.dev/hand-back]
    annotations: {rollout.settle.dev/gate: closed}
# A Deployment that is being taken over, and the copy of it that is its revision.
source:
  metadata:
    name: web
    annotations: {rollout.settle.dev/takeover: web-1a2b3c4d}
  spec:
    paused: true
    template:
      metadata: {labels: {app: web}}
      spec: {containers: [{name: web, image: "nginx:1.27"}]}
copy:
  metadata:
    name: web-1a2b3c4d
    labels: {rollout.settle.dev/orchestrator: web}
  spec:
    template:
      metadata: {labels: {app: web, rollout.settle.dev/revision: web-1a2b3c4d}}
      spec: {containers: [{name: web, image: "nginx:1.27"}]}
# Knative Revisions that are pinned at three pods. The second is as the first release left it.
revisions:
  - apiVersion: serving.knative.dev/v1
    kind: Revision
    metadata:
      name: web-00002
      annotations:
        autoscaling.knative.dev/min-scale: "3"
        autoscaling.knative.dev/max-scale: "3"
        autoscaling.knative.dev/settle-pinned: "3"
        autoscaling.knative.dev/settle-own-scale: '{"autoscaling.knative.dev/max-scale":"10"}'
  - apiVersion: serving.knative.dev/v1
    kind: Revision
    metadata:
      name: web-00001
      annotations:
        autoscaling.knative.dev/min-scale: "3"
        autoscaling.knative.dev/max-scale: "3"
        rollout.settle.dev/pinned: "3"
        rollout.settle.dev/own-scale: '{"autoscaling.knative.dev/max-scale":"10"}'
