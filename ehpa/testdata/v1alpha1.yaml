# Objects as the first release stored them. Every later one must read them
# whole, so add to this file and change nothing in it.
apiVersion: autoscaling.settle.dev/v1alpha1
kind: EffectiveHorizontalPodAutoscaler
metadata:
  name: web
  annotations:
    metric-query.autoscaling.settle.dev/pods.requests: sum(rate(requests_total[3m]))
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 10
  scaleStrategy: Preview
  specificReplicas: 1
  metrics:
    - type: Pods
      pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: "100"}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 600}
  crons:
    - {name: office-hours, description: Weekdays, timezone: Europe/Prague, start: "0 8 ? * MON-FRI", end: "0 18 * * *", targetReplicas: 3}
  prediction:
    predictionWindowSeconds: 1800
    predictionAlgorithm:
      algorithmType: dsp
      dsp: {sampleInterval: 60s, historyLength: 15d}
      percentile: {sampleInterval: 5m, historyLength: 7d, percentile: "0.95", marginFraction: "0.1"}
status:
  floor: 3
  expectReplicas: 3
  currentReplicas: 1
  lastScaleTime: "2025-03-17T07:00:00Z"
  conditions:
    - {type: Ready, status: "True", reason: Reconciled, message: floor 3 from cron window office-hours, observedGeneration: 1, lastTransitionTime: "2025-03-17T07:00:00Z"}
---
# Every field of an HPA's metrics and behavior at once, which no real HPA has.
apiVersion: autoscaling.settle.dev/v1alpha1
kind: EffectiveHorizontalPodAutoscaler
metadata: {name: everything}
spec:
  scaleTargetRef: &workload {apiVersion: apps/v1, kind: Deployment, name: other}
  minReplicas: 1
  maxReplicas: 10
  scaleStrategy: Auto
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: &target {type: Utilization, averageUtilization: 50, averageValue: 250m, value: "2"}
    - type: Pods
      pods:
        target: *target
        metric: &metric
          name: requests
          selector:
            matchLabels: {verb: GET}
            matchExpressions: [{key: code, operator: In, values: ["200"]}]
    - {type: ContainerResource, containerResource: {name: cpu, container: app, target: *target}}
    - {type: Object, object: {describedObject: *workload, metric: *metric, target: *target}}
    - {type: External, external: {metric: *metric, target: *target}}
  behavior:
    scaleUp: &rules
      stabilizationWindowSeconds: 30
      selectPolicy: Max
      tolerance: 50m
      policies: [{type: Pods, value: 4, periodSeconds: 60}]
    scaleDown: *rules
---
apiVersion: autoscaling.settle.dev/v1alpha1
kind: Substitute
metadata: {name: stored}
spec:
  substituteTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  replicas: 3
status: {replicas: 1, labelSelector: app=web}
---
apiVersion: autoscaling.settle.dev/v1alpha1
kind: TimeSeriesPrediction
metadata: {name: stored}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web, uid: 6c1e0c4e-8f0b-4c55-9d5e-0f3a2b7c9d11, resourceVersion: "7", fieldPath: spec}
  predictionWindowSeconds: 1800
  predictionMetrics:
    - resourceIdentifier: pods.requests
      type: ExpressionQuery
      expressionQuery: {expression: "sum by (job) (rate(requests_total[3m]))"}
      algorithm:
        algorithmType: percentile
        dsp: {sampleInterval: 60s, historyLength: 15d}
        percentile: {sampleInterval: 5m, historyLength: 7d, percentile: "0.95", marginFraction: "0.1"}
    - {resourceIdentifier: pods.errors, type: ExpressionQuery, expressionQuery: {expression: sum(errors)}}
status:
  predictionMetrics:
    - resourceIdentifier: pods.requests
      ready: true
      prediction:
        - labels: [{name: job, value: web}]
          samples: [{timestamp: 1742202000, value: "240.5"}]
    - {resourceIdentifier: pods.errors, ready: false, reason: InsufficientHistory, message: less than a day of history}
  conditions:
    - {type: Ready, status: "False", reason: PredictPartial, message: "pods.errors: less than a day of history", observedGeneration: 1, lastTransitionTime: "2025-03-17T09:00:00Z"}
