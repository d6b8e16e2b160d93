{{- if has .Release.Namespace (list "default" "kube-system") }}
{{- fail (printf "policies never cover sartor's own namespace, so it cannot be %s; pass --namespace sartor --create-namespace" .Release.Namespace) }}
{{- end }}
{{- if and .Values.certManager.enabled .Values.tls.existingSecret }}
{{- fail "set certManager.enabled or tls.existingSecret, not both" }}
{{- end }}
{{- if and .Values.certManager.issuerRef (not .Values.certManager.enabled) }}
{{- fail "certManager.issuerRef needs certManager.enabled" }}
{{- end }}
{{- if not (or .Values.customResources .Values.policyFiles) }}
{{- fail "there is no source of policies; set customResources or policyFiles" }}
{{- end }}
{{- if not (include "sartor.servers" . | fromJsonArray) }}
{{- fail "nothing would run; enable the webhook, the gateway or the controller" }}
{{- end }}
