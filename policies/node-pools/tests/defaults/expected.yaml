apiVersion: apps.openyurt.io/v1beta2
kind: NodePool
metadata:
  name: harbour
  labels:
    nodepool.openyurt.io/type: edge
spec:
  type: Edge
  labels: {site: harbour}
  taints:
    - {key: edge, value: harbour, effect: NoSchedule}
  leaderElectionStrategy: random
  leaderReplicas: 1
  poolScopeMetadata:
    - group: ""
      version: v1
      resource: services
    - group: discovery.k8s.io
      version: v1
      resource: endpointslices
