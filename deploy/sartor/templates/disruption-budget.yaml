{{- range $server := include "sartor.servers" . | fromJsonArray }}
{{- with $ }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $server.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "sartor.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $server.component }}
{{- end }}
{{- end }}
