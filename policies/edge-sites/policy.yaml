# One set of manifests for several sites: each has its own mirror, and those
# at the edge give up on a silent node sooner.
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: local-images
spec:
  module: overrides
  settings:
    mirrors:
      docker.io: ${target.vars.mirror}
    labels:
      - operator: set
        value:
          site: ${target.name}
---
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: fast-failover
spec:
  module: tolerations
  match:
    targets:
      clusterSelector: {tier: edge}
  settings:
    notReadySeconds: 40
    unreachableSeconds: 20
