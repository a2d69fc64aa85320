# An HPA that is being handed back, with seven replicas held. Never edit this.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
  annotations:
    autoscaling.settle.dev/taken-over: '{"by":"shop","spec":{"scaleTargetRef":{"kind":"Deployment","name":"web","apiVersion":"apps/v1"},"minReplicas":2,"maxReplicas":5},"returned":true,"replicas":7,"holdUntil":"2026-12-26T12:05:00Z"}'
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 7
  maxReplicas: 7
