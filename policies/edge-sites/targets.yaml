apiVersion: sartor.dev/v1alpha1
kind: Target
metadata:
  name: edge-1
  labels: {tier: edge}
spec:
  vars: {mirror: mirror.edge-1.example.com}
---
apiVersion: sartor.dev/v1alpha1
kind: Target
metadata:
  name: central
  labels: {tier: cloud}
spec:
  vars: {mirror: registry.example.com/hub}
