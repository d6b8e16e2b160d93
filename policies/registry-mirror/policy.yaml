# Pull every image from a mirror: those of containers, those in the Prometheus
# operator's own resources, and the one that it takes as a flag.
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: registry-mirror
spec:
  module: overrides
  settings:
    mirrors:
      docker.io: mirror.example.com/hub
      ghcr.io: mirror.example.com/ghcr
      quay.io: mirror.example.com/quay
      registry.k8s.io: mirror.example.com/k8s
    imagePaths:
      Alertmanager: [/spec/image]
      Prometheus: [/spec/image]
    imageFlags: [--prometheus-config-reloader]
