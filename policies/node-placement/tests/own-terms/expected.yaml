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
              - key: node-role.kubernetes.io/control-plane
                operator: DoesNotExist
          - matchExpressions:
              - {key: zone, operator: In, values: [west]}
              - key: node-role.kubernetes.io/control-plane
                operator: DoesNotExist
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 80
          preference:
            matchExpressions:
              - key: disk
                operator: In
                values:
                  - ssd
        - weight: 60
          preference:
            matchExpressions:
              - key: power
                operator: NotIn
                values:
                  - battery
  nodeSelector:
    team: shop
