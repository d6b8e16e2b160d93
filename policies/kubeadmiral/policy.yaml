# A KubeAdmiral policy and cluster, as that project takes them. An object picks
# the policy with the label kubeadmiral.io/override-policy-name.
apiVersion: core.kubeadmiral.io/v1alpha1
kind: OverridePolicy
metadata:
  name: regional
  namespace: shop
spec:
  overrideRules:
    - targetClusters:
        clusterSelector: {region: north}
      overriders:
        image:
          - containerNames: [till]
            operations:
              - {imageComponent: Registry, operator: overwrite, value: north.example.com}
        args:
          - {containerName: till, operator: append, value: [--currency=NOK]}
        labels:
          - operator: overwrite
            value: {region: north}
    - targetClusters:
        clusterAffinity:
          - matchExpressions:
              - {key: size, operator: Lt, values: ["5"]}
      overriders:
        jsonpatch:
          - {operator: replace, path: /spec/replicas, value: 1}
---
apiVersion: core.kubeadmiral.io/v1alpha1
kind: FederatedCluster
metadata:
  name: oslo
  labels: {region: north, size: "3"}
