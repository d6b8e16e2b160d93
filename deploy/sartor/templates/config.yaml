{{- if .Values.policyFiles }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sartor.name" . }}-policies
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
data:
  {{- range $file, $text := .Values.policyFiles }}
  {{ quote $file }}: {{ toJson $text }}
  {{- end }}
{{- end }}
{{- if .Values.clientCA }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sartor.name" . }}-client-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
data:
  ca.crt: {{ toJson .Values.clientCA }}
{{- end }}
