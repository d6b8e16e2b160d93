# OpenYurt's chart is installed with the API server's inner address, which an
# edge node cannot reach. This gives the hub on edge nodes the outer ones,
# wherever the flag is kept. The hub on cloud nodes keeps the inner address.
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: hub-address
spec:
  module: server-address
  exclude:
    names: ["*-cloud"]
  settings:
    servers:
      - https://203.0.113.10:6443
      - https://[2001:db8::1]:6443
