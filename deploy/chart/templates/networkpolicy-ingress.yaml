{{- $ingress := .Values.networkPolicy.ingress }}
{{- $ranges := list }}
{{- range include "bellglass.ingress" . | fromJson }}{{ $ranges = concat $ranges .ports | uniq }}{{ end }}
{{- range $ingress.namespaces }}
{{- /* To a NetworkPolicy, an empty list would mean every peer, or every port. */}}
{{- if not $ingress.from }}{{ fail "networkPolicy.ingress.from is empty: name the pods that may connect to sandboxes" }}{{ end }}
{{- if not $ranges }}{{ fail "networkPolicy.ingress has no port to open: list some under [ingress] in one of the profiles" }}{{ end }}
---
# Lets chosen clients reach the ports that the profiles offer.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bellglass-ingress
  namespace: {{ quote . }}
  {{- include "bellglass.labels" $ | nindent 2 }}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        {{- toYaml $ingress.from | nindent 8 }}
      ports:
        {{- range $ranges }}
        - {protocol: TCP, port: {{ first . | int }}{{ if ne (first .) (last .) }}, endPort: {{ last . | int }}{{ end }}}
        {{- end }}
{{- end }}
