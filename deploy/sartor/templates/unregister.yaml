{{- if .Values.webhook.enabled }}
{{- $name := include "sartor.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-unregister
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-unregister
  labels: {{- include "sartor.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-unregister}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-unregister, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-unregister
  labels: {{- include "sartor.labels" . | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [delete]
---
# A registration with no server behind it refuses requests, so it goes before anything else.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-unregister
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels:
        {{- include "sartor.labels" . | nindent 8 }}
        app.kubernetes.io/component: unregister
    spec:
      serviceAccountName: {{ $name }}-unregister
      restartPolicy: Never
      {{- include "sartor.pod" . | nindent 6 }}
      containers:
        - name: unregister
          {{- include "sartor.container" . | nindent 10 }}
          args: [unregister, {{ $name }}]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
{{- end }}
