apiVersion: sartor.dev/v1alpha1
kind: Policy
metadata:
  name: MODULE-NAME
spec:
  module: ../MODULE-NAME.wasm
  settings:
    pullPolicy: Always
