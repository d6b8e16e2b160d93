apiVersion: apps.openyurt.io/v1alpha1
kind: YurtStaticSet
metadata: {name: yurt-hub, namespace: kube-system}
spec:
  staticPodManifest: yurthub
  template:
    spec:
      containers:
        - name: yurt-hub
          image: openyurt/yurthub:v1.7.0
          command: [yurthub, --bind-address=127.0.0.1, "--server-addr=https://203.0.113.10:6443,https://[2001:db8::1]:6443"]
---
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtStaticSet
metadata: {name: yurt-hub-cloud, namespace: kube-system}
spec:
  staticPodManifest: yurthub
  template:
    spec:
      containers:
        - name: yurt-hub
          image: openyurt/yurthub:v1.7.0
          command: [yurthub, --bind-address=127.0.0.1, "--server-addr=https://10.0.0.11:6443"]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: yurt-static-set-yurt-hub, namespace: kube-system}
data:
  yurthub: |
    apiVersion: v1
    kind: Pod
    spec:
      containers:
      - name: yurt-hub   # only the address changes in here
        command:
        - yurthub
        - --server-addr
        - https://203.0.113.10:6443,https://[2001:db8::1]:6443
