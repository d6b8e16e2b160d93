# Two ways to move Pods off a failed node in under five minutes.
#
# For a whole cluster: two flags of the API server, whose static Pod is usually
# /etc/kubernetes/manifests/kube-apiserver.yaml. They reach new Pods only.
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: cluster-default
spec:
  module: overrides
  match:
    kinds: [Pod]
    namespaces: [kube-system]
    names: [kube-apiserver]
  settings:
    flags:
      - containerNames: [kube-apiserver]
        set:
          --default-not-ready-toleration-seconds: 40
          --default-unreachable-toleration-seconds: 20
---
# For chosen workloads: tolerations, added to those that they have.
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: shop-workloads
spec:
  module: tolerations
  match:
    namespaces: [shop]
  settings:
    notReadySeconds: 40
    unreachableSeconds: 20
    existing: cap
