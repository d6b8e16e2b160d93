{{- range $server := include "sartor.servers" . | fromJsonArray }}
{{- if and $server.tls (not $server.tls.existingSecret) }}
---
{{- if $.Values.certManager.enabled }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $server.name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "sartor.labels" $ | nindent 4 }}
spec:
  secretName: {{ $server.secret }}
  dnsNames: {{ toJson $server.hosts }}
  ipAddresses: {{ $server.addresses | default list | toJson }}
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Always}
  issuerRef: {{- $.Values.certManager.issuerRef | default (dict "name" (printf "%s-ca" (include "sartor.name" $))) | toYaml | nindent 4 }}
{{- else }}
{{- $names := concat $server.hosts ($server.addresses | default list) | join "," }}
{{- $stored := lookup "v1" "Secret" $.Release.Namespace $server.secret }}
{{- $data := $stored.data | default dict }}
{{- $isForNames := eq $names (dig "metadata" "annotations" "sartor.dev/names" (first $server.hosts) $stored) }}
{{- if not (and $isForNames (get $data "tls.crt") (get $data "tls.key") (get $data "ca.crt")) }}
{{- $ca := genCA (printf "%s-ca" $server.name) 3650 }}
{{- $leaf := genSignedCert $server.name ($server.addresses | default list) $server.hosts 3650 $ca }}
{{- $data = dict "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) "ca.crt" (b64enc $ca.Cert) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $server.secret }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "sartor.labels" $ | nindent 4 }}
  annotations:
    sartor.dev/names: {{ quote $names }}
type: kubernetes.io/tls
data: {{- pick $data "tls.crt" "tls.key" "ca.crt" | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
