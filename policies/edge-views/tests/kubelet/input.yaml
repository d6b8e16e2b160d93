apiVersion: v1
kind: Service
metadata: {name: kubernetes, namespace: default}
spec:
  clusterIP: 10.96.0.1
  ports:
    - {name: https, port: 443, targetPort: 6443}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: kubernetes, namespace: default}
addressType: IPv4
endpoints:
  - addresses: [192.0.2.10]
  - addresses: [192.0.2.11]
ports:
  - {name: https, port: 6443}
