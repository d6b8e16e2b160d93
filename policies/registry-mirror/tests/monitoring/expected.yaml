apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
spec:
  selector:
    matchLabels: {app: operator}
  template:
    metadata:
      labels: {app: operator}
    spec:
      initContainers:
        - name: wait
          image: mirror.example.com/hub/library/busybox:1.37   # short for docker.io/library/busybox
      containers:
        - name: operator
          image: "mirror.example.com/quay/example/operator:v1.2.3"
          args:
            - --prometheus-config-reloader=mirror.example.com/quay/example/reloader:v1.2.3
        - name: own
          image: registry.internal.example/tools/sidecar:4
---
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata:
  name: main
spec:
  image: mirror.example.com/quay/prometheus/prometheus:v3.0.0
