{{- if .Values.webhook.enabled }}
# The server fills in the webhooks. Even an empty list here would make each upgrade contend for them.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "sartor.name" . }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
{{- end }}
