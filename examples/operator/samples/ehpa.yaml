# A Deployment that grows before office hours in Prague. With -prometheus, it
# also grows before each peak that its history of CPU use foretells. Without,
# PredictionReady says so and all else works.
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront, namespace: settle-system}
spec:
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
        - name: app
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 100m}
---
apiVersion: autoscaling.settle.dev/v1alpha1
kind: EffectiveHorizontalPodAutoscaler
metadata: {name: storefront, namespace: settle-system}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: storefront}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
  crons:
    - name: office-hours
      timezone: Europe/Prague
      start: "30 7 * * mon-fri"
      end: "0 18 * * *"
      targetReplicas: 5
  prediction: {}
