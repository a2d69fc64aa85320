# Every field of v1alpha1, as users have stored it. Never edit this file to make
# a test pass.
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
  targetRef: {apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web}
  predictionWindowSeconds: 1800
  predictionMetrics:
    - resourceIdentifier: pods.requests
      type: ExpressionQuery
      expressionQuery: {expression: "sum by (job) (rate(requests_total[3m]))"}
      algorithm: {algorithmType: dsp, dsp: {sampleInterval: 60s, historyLength: 15d}}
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
