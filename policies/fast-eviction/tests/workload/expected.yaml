apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stock
  namespace: shop
spec:
  selector:
    matchLabels: {app: stock}
  template:
    metadata:
      labels: {app: stock}
    spec:
      containers:
        - name: stock
          image: shop/stock:3
      tolerations:
        - key: storage   # a patch with kubectl would erase this one
          operator: Exists
          effect: NoSchedule
        - key: node.kubernetes.io/unreachable
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 20
        - key: node.kubernetes.io/not-ready
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 40
