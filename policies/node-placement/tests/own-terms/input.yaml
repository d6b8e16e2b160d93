apiVersion: v1
kind: Pod
metadata:
  name: catalogue
spec:
  containers:
    - name: catalogue
      image: shop/catalogue:2
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:   # either will do, so each gets the policy's condition
          - matchExpressions:
              - {key: zone, operator: In, values: [east]}
          - matchExpressions:
              - {key: zone, operator: In, values: [west]}
