# Keep the shop on its own nodes and off the control plane, and prefer fast
# disks. Preferences add up: a node that meets both scores 140.
apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: shop-nodes
spec:
  module: placement
  settings:
    nodeSelector: {team: shop}
    required:
      - matchExpressions:
          - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
    preferred:
      - weight: 80
        preference:
          matchExpressions:
            - {key: disk, operator: In, values: [ssd]}
      - weight: 60
        preference:
          matchExpressions:
            - {key: power, operator: NotIn, values: [battery]}
