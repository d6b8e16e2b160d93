# OpenYurt's rules for NodePools and their Nodes: defaults, what may be edited,
# what may be deleted, and which attributes reach the members.
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: node-pools
spec:
  module: nodepool
