apiVersion: v2
name: sartor
description: Runs sartor's policies as an admission webhook
type: application
version: 0.1.0
appVersion: 0.1.0
