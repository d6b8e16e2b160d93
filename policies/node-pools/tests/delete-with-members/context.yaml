apiVersion: v1
kind: Node
metadata:
  name: crane-1
  labels:
    apps.openyurt.io/nodepool: harbour
