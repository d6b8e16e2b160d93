{{- range $server := include "sartor.servers" . | fromJsonArray }}
{{- with $ }}
{{- $isWebhook := eq $server.component "webhook" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $server.name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
spec:
  replicas: {{ int $server.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "sartor.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $server.component }}
  template:
    metadata:
      labels: {{- include "sartor.selector" . | nindent 8 }}
        app.kubernetes.io/component: {{ $server.component }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $server.name }}
      # The API server waits at most 30 seconds for an answer.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 30 }}
      {{- include "sartor.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "sartor.selector" . | nindent 14 }}
              app.kubernetes.io/component: {{ $server.component }}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: sartor
          {{- include "sartor.container" . | nindent 10 }}
          args:
            - {{ ternary "serve" $server.component $isWebhook }}
            {{- if .Values.policyFiles }}
            - --policy=/etc/sartor/policies
            {{- end }}
            {{- if .Values.customResources }}
            - --resources
            {{- end }}
            {{- with .Values.target }}
            - {{ include "sartor.argument" (printf "--target=%s" .) }}
            {{- end }}
            {{- range $key, $value := .Values.targetLabels }}
            - {{ include "sartor.argument" (printf "--target-label=%s=%s" $key $value) }}
            {{- end }}
            {{- range $key, $value := .Values.vars }}
            {{- $text := ternary $value (toJson $value) (kindIs "string" $value) }}
            - {{ include "sartor.argument" (printf "--var=%s=%s" $key $text) }}
            {{- end }}
            - --admin-listen=0.0.0.0:8080
            - --own-namespace={{ .Release.Namespace }}
            {{- if $server.tls }}
            - --listen=0.0.0.0:8443
            - --tls-cert=/etc/sartor/tls/tls.crt
            - --tls-key=/etc/sartor/tls/tls.key
            - --drain-seconds={{ int .Values.drainSeconds }}
            {{- end }}
            {{- if $isWebhook }}
            {{- if .Values.clientCA }}
            - --client-ca=/etc/sartor/client-ca/ca.crt
            {{- end }}
            - --register={{ $server.name }}
            - --webhook-service={{ .Release.Namespace }}/{{ $server.name }}
            - --webhook-ca=/etc/sartor/tls/ca.crt
            {{- else if eq $server.component "gateway" }}
            {{- range $server.upstreams }}
            - {{ include "sartor.argument" (printf "--upstream=%s" .) }}
            {{- end }}
            - --upstream-ca=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt
            {{- with $server.allowViewPatches }}
            - --allow-view-patches={{ . }}
            {{- end }}
            {{- else }}
            - --lease={{ .Release.Namespace }}/{{ $server.name }}
            {{- if $server.allowRollouts }}
            - --allow-rollouts
            {{- end }}
            {{- if $server.dryRun }}
            - --dry-run
            {{- end }}
            {{- end }}
            {{- range concat .Values.extraArgs ($server.extraArgs | default list) }}
            - {{ include "sartor.argument" . }}
            {{- end }}
          env:
            - {name: XDG_CACHE_HOME, value: /var/cache}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- if $server.tls }}
            - {name: {{ $server.component }}, containerPort: 8443}
            {{- end }}
            - {name: admin, containerPort: 8080}
          # A new Pod compiles its modules first.
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          # No subPath: such a mount never sees an update.
          volumeMounts:
            - {name: cache, mountPath: /var/cache}
            {{- if $server.tls }}
            - {name: tls, mountPath: /etc/sartor/tls, readOnly: true}
            {{- end }}
            {{- if .Values.policyFiles }}
            - {name: policies, mountPath: /etc/sartor/policies, readOnly: true}
            {{- end }}
            {{- if .Values.clientCA }}
            - {name: client-ca, mountPath: /etc/sartor/client-ca, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: cache
          emptyDir: {}
        {{- if $server.tls }}
        - name: tls
          secret:
            secretName: {{ quote $server.secret }}
            # Naming the keys makes a missing one an event on the Pod.
            items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
              {{- if $isWebhook }}
              - {key: ca.crt, path: ca.crt}
              {{- end }}
        {{- end }}
        {{- if .Values.policyFiles }}
        - name: policies
          configMap: {name: {{ include "sartor.name" . }}-policies}
        {{- end }}
        {{- if .Values.clientCA }}
        - name: client-ca
          configMap: {name: {{ include "sartor.name" . }}-client-ca}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
