apiVersion: aws.example.settle.dev/v1alpha1
kind: Team
metadata:
  name: search
spec:
  cidr: 10.1.0.0/16
