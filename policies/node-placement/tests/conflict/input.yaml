apiVersion: v1
kind: Pod
metadata:
  name: payroll
spec:
  nodeSelector: {team: finance}
  containers:
    - name: payroll
      image: finance/payroll:9
