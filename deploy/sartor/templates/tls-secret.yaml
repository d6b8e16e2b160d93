{{- if not (or .Values.certManager.enabled .Values.tls.existingSecret) }}
{{- $secret := include "sartor.tlsSecret" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secret).data | default dict }}
{{- if not (and (get $data "tls.crt") (get $data "tls.key") (get $data "ca.crt")) }}
{{- $ca := genCA (printf "%s-ca" (include "sartor.name" .)) 3650 }}
{{- $leaf := genSignedCert (include "sartor.name" .) nil (list (include "sartor.host" .)) 3650 $ca }}
{{- $data = dict "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) "ca.crt" (b64enc $ca.Cert) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "sartor.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{- pick $data "tls.crt" "tls.key" "ca.crt" | toYaml | nindent 2 }}
{{- end }}
