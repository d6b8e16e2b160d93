{{/* Short enough that a Job may add "-unregister". */}}
{{- define "sartor.name" -}}
{{- $name := ternary .Release.Name (printf "%s-sartor" .Release.Name) (contains "sartor" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* The enabled servers, each with its component, name, replicas and, if it has a port, its certificate. */}}
{{- define "sartor.servers" -}}
{{- $name := include "sartor.name" . -}}
{{- $all := list
  (merge (dict "component" "webhook" "name" $name "replicas" .Values.replicas "tls" .Values.tls) .Values.webhook)
  (merge (dict "component" "gateway" "name" (printf "%s-gateway" $name)) .Values.gateway)
  (merge (dict "component" "controller" "name" (printf "%s-controller" $name)) .Values.controller) -}}
{{- $enabled := list -}}
{{- range $server := $all -}}
{{- if $server.enabled -}}
{{- if $server.tls -}}
{{- $_ := set $server "secret" ($server.tls.existingSecret | default (printf "%s-tls" $server.name)) -}}
{{- $_ = set $server "hosts" (prepend ($server.hosts | default list) (printf "%s.%s.svc" $server.name $.Release.Namespace)) -}}
{{- end -}}
{{- $enabled = append $enabled $server -}}
{{- end -}}
{{- end -}}
{{- toJson $enabled -}}
{{- end -}}

{{- define "sartor.labels" -}}
app.kubernetes.io/name: sartor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end -}}

{{/* With a component, selects one server's Pods. */}}
{{- define "sartor.selector" -}}
app.kubernetes.io/name: sartor
app.kubernetes.io/instance: {{ .Release.Name | quote }}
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
