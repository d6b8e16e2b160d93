{{- range $server := include "sartor.servers" . | fromJsonArray }}
{{- with $ }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $server.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $server.name }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $server.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $server.name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $server.name }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
rules:
  {{- if eq $server.component "webhook" }}
  # Without create, a server that outlives an uninstall cannot bring the registration back.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $server.name }}]
    verbs: [get, patch]
  {{- else if eq $server.component "controller" }}
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  {{- range $server.reconciles }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [list, watch, patch]
  {{- end }}
  {{- end }}
  {{- if .Values.customResources }}
  - apiGroups: [sartor.dev]
    resources: [policies, targets]
    verbs: [get, list, watch]
  - apiGroups: [sartor.dev]
    resources: [policies/status, targets/status]
    verbs: [patch]
  {{- end }}
  {{- range .Values.lookups }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [list, watch]
  {{- end }}
{{- end }}
{{- end }}
