apiVersion: apps.openyurt.io/v1beta2
kind: NodePool
metadata:
  name: harbour
spec:
  type: Edge
  labels: {site: harbour}
  taints:
    - {key: edge, value: harbour, effect: NoSchedule}
