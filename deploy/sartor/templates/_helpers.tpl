{{/* Short enough that a Job may add "-unregister". */}}
{{- define "sartor.name" -}}
{{- $name := ternary .Release.Name (printf "%s-sartor" .Release.Name) (contains "sartor" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "sartor.tlsSecret" -}}
{{- .Values.tls.existingSecret | default (printf "%s-tls" (include "sartor.name" .)) -}}
{{- end -}}

{{/* The name by which the API server checks the certificate. */}}
{{- define "sartor.host" -}}
{{ include "sartor.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "sartor.labels" -}}
app.kubernetes.io/name: sartor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end -}}

{{/* Selects the server's Pods, and not the hook's. */}}
{{- define "sartor.selector" -}}
app.kubernetes.io/name: sartor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: webhook
{{- end -}}

{{/* One argument. A kubelet expands $(NAME) and $$ in arguments, so each $ is doubled. */}}
{{- define "sartor.argument" -}}
{{- . | replace "$" "$$" | toJson -}}
{{- end -}}

{{/* What the server's and the hook's pod specs share. */}}
{{- define "sartor.pod" -}}
enableServiceLinks: false
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with index $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- with .Values.podSecurityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* What their containers share. */}}
{{- define "sartor.container" -}}
{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) -}}
image: {{ list $image .Values.image.digest | compact | join "@" | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}
