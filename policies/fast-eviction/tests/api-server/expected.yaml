apiVersion: v1
kind: Pod
metadata:
  name: kube-apiserver
  namespace: kube-system
spec:
  containers:
  - command:
    - kube-apiserver
    - --advertise-address=192.0.2.10
    - --etcd-servers=https://127.0.0.1:2379
    - --secure-port=6443
    - --default-not-ready-toleration-seconds=40
    - --default-unreachable-toleration-seconds=20
    image: registry.k8s.io/kube-apiserver:v1.34.3
    name: kube-apiserver
  hostNetwork: true
