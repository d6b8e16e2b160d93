apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata: {name: local-images}
spec:
  module: overrides
  settings:
    mirrors:
      docker.io: ${target.vars.mirror}
---
apiVersion: sartor.dev/v1alpha1
kind: Target
metadata: {name: edge-1}
spec:
  vars: {mirror: mirror.edge-1.example.com}
