# A Karmada policy and cluster, as that project takes them.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata:
  name: regional
spec:
  resourceSelectors:
    - {apiVersion: v1, kind: ConfigMap, name: till}
  overrideRules:
    - targetCluster:
        fieldSelector:
          matchExpressions:
            - {key: region, operator: In, values: [north]}
      overriders:
        fieldOverrider:
          - fieldPath: /data/settings.json
            json:
              - {subPath: /database/host, operator: replace, value: db.north.example.com}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: oslo
spec:
  region: north
