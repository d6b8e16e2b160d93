client: kubelet
