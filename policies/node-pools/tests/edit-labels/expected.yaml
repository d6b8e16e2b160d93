apiVersion: apps.openyurt.io/v1beta2
kind: NodePool
metadata:
  name: harbour
spec:
  type: Edge
  labels: {site: quay}
  taints:
    - {key: edge, value: harbour, effect: NoSchedule}
  leaderElectionStrategy: random
  leaderReplicas: 1
