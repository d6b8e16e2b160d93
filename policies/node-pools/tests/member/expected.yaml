apiVersion: v1
kind: Node
metadata:
  name: crane-1
  labels:
    apps.openyurt.io/nodepool: harbour
    site: harbour
  annotations:
    nodepool.openyurt.io/previous-attributes: "{\"labels\":{\"site\":\"harbour\"},\"taints\":[{\"key\":\"edge\",\"value\":\"harbour\",\"effect\":\"NoSchedule\"}]}"
spec:
  taints:
    - key: edge
      value: harbour
      effect: NoSchedule
