apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web, site: central}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: registry.example.com/hub/library/nginx:1.27   # comments and layout stay
