{{- range $server := include "sartor.servers" . | fromJsonArray }}
{{- with $ }}
{{- if $server.tls }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $server.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
spec:
  type: {{ $server.serviceType | default "ClusterIP" }}
  selector: {{- include "sartor.selector" . | nindent 4 }}
    app.kubernetes.io/component: {{ $server.component }}
  ports:
    - {name: {{ $server.component }}, port: 443, targetPort: {{ $server.component }}}
{{- end }}
{{- end }}
{{- end }}
