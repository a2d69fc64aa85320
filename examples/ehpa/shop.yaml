apiVersion: autoscaling.settle.dev/v1alpha1
kind: EffectiveHorizontalPodAutoscaler
metadata: {name: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  minReplicas: 2
  maxReplicas: 50
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
  crons:
    - name: office-hours
      timezone: Europe/Prague
      start: "30 7 * * mon-fri"
      end: "0 18 * * *"
      targetReplicas: 10
    - name: friday-sale
      timezone: America/New_York
      start: "45 10 * * fri"
      end: "0 15 * * fri"
      targetReplicas: 30
