apiVersion: v1
kind: Service
metadata:
  name: {{ include "sartor.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
spec:
  selector: {{- include "sartor.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
