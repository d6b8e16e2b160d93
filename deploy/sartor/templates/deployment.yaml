{{- $name := include "sartor.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "sartor.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sartor.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # The API server waits at most 30 seconds for an answer.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 30 }}
      {{- include "sartor.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "sartor.selector" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: sartor
          {{- include "sartor.container" . | nindent 10 }}
          args:
            - serve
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
            - --listen=0.0.0.0:8443
            - --admin-listen=0.0.0.0:8080
            - --tls-cert=/etc/sartor/tls/tls.crt
            - --tls-key=/etc/sartor/tls/tls.key
            {{- if .Values.clientCA }}
            - --client-ca=/etc/sartor/client-ca/ca.crt
            {{- end }}
            - --own-namespace={{ .Release.Namespace }}
            - --drain-seconds={{ int .Values.drainSeconds }}
            - --register={{ $name }}
            - --webhook-service={{ .Release.Namespace }}/{{ $name }}
            - --webhook-ca=/etc/sartor/tls/ca.crt
            {{- range .Values.extraArgs }}
            - {{ include "sartor.argument" . }}
            {{- end }}
          env:
            - {name: XDG_CACHE_HOME, value: /var/cache}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: webhook, containerPort: 8443}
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
            - {name: tls, mountPath: /etc/sartor/tls, readOnly: true}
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
        - name: tls
          secret:
            secretName: {{ include "sartor.tlsSecret" . | quote }}
            # Naming the keys makes a missing one an event on the Pod.
            items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
              - {key: ca.crt, path: ca.crt}
        {{- if .Values.policyFiles }}
        - name: policies
          configMap: {name: {{ $name }}-policies}
        {{- end }}
        {{- if .Values.clientCA }}
        - name: client-ca
          configMap: {name: {{ $name }}-client-ca}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
