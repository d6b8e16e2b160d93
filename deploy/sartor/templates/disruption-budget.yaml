apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "sartor.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "sartor.selector" . | nindent 6 }}
