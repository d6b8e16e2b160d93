client: kube-proxy
