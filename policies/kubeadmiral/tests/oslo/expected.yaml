apiVersion: apps/v1
kind: Deployment
metadata:
  name: till
  namespace: shop
  labels:
    kubeadmiral.io/override-policy-name: regional
    region: north
spec:
  replicas: 1
  selector:
    matchLabels: {app: till}
  template:
    metadata:
      labels: {app: till}
    spec:
      containers:
        - name: till
          image: north.example.com/shop/till:7
          args: [--port=8080, --currency=NOK]
