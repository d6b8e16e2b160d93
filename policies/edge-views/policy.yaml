# For `sartor gateway`: sends an edge node's Pods and kube-proxy to the hub on that node. Nothing stored changes.
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: hub-service
spec:
  module: server-address
  match:
    stages: [read]
    clients: {userAgents: [kubelet]}
    kinds: [Service, Pod]
  settings:
    servers: [https://169.254.2.1:10268]
    sites: [service, env]
---
# kube-proxy keeps the Service's own address, and sends its traffic to the hub.
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: hub-endpoints
spec:
  module: server-address
  match:
    stages: [read]
    clients: {userAgents: [kube-proxy]}
    kinds: [EndpointSlice]
  settings:
    servers: [https://169.254.2.1:10268]
    sites: [service]
---
# The kubelet reads this ConfigMap, and mounts it for kube-proxy.
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: hub-kube-proxy
spec:
  module: server-address
  match:
    stages: [read]
    clients: {userAgents: [kubelet]}
    namespaces: [kube-system]
  settings:
    servers: [https://169.254.2.1:10268]
    sites: [kube-proxy]
