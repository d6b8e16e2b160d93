apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web, site: edge-1}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: mirror.edge-1.example.com/library/nginx:1.27   # comments and layout stay
      tolerations:
        - key: node.kubernetes.io/not-ready
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 40
        - key: node.kubernetes.io/unreachable
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 20
