# Replaces the four pods of web-v1 with web-v2, with never more than five alive.
# It needs the Gateway API's HTTPRoute CRD, and a Gateway named "gateway".
#
#   kubectl get rolloutorchestrator web --watch
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-v1
spec:
  replicas: 4
  selector:
    matchLabels: {app: web, version: v1}
  template:
    metadata:
      labels: {app: web, version: v1}
    spec:
      containers:
        - {name: web, image: "nginx:1.27"}
---
apiVersion: v1
kind: Service
metadata:
  name: web-v1
spec:
  selector: {app: web, version: v1}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web-v2
spec:
  replicas: 0 # the rollout grows it
  selector:
    matchLabels: {app: web, version: v2}
  template:
    metadata:
      labels: {app: web, version: v2}
    spec:
      containers:
        - {name: web, image: "nginx:1.28"}
---
apiVersion: v1
kind: Service
metadata:
  name: web-v2
spec:
  selector: {app: web, version: v2}
  ports: [{port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: web
spec:
  parentRefs: [{name: gateway}]
  rules:
    - backendRefs: [{name: web-v1, port: 80}]
---
apiVersion: rollout.settle.dev/v1alpha1
kind: RolloutOrchestrator
metadata:
  name: web
  annotations:
    rollout.knative.dev/over-consumption-ratio: "25"
    rollout.knative.dev/drain-seconds: "1"
spec:
  routeRef: {kind: HTTPRoute, name: web}
  targetRevisions:
    - {revisionName: web-v2, percent: 100}
