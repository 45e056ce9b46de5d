{{- if concat .Values.networkPolicy.namespaces .Values.networkPolicy.egress.namespaces .Values.networkPolicy.ingress.namespaces | has .Release.Namespace }}
{{- fail "networkPolicy names the release's own namespace, where the installer must reach the API server: run sandboxes in another" }}
{{- end }}
{{- range .Values.networkPolicy.namespaces }}
---
# A backstop: a sandbox has no network but what its profile opens.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bellglass-default-deny
  namespace: {{ quote . }}
  {{- include "bellglass.labels" $ | nindent 2 }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
{{- end }}
