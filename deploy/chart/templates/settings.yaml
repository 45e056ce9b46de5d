apiVersion: v1
kind: ConfigMap
metadata:
  name: bellglass
  namespace: {{ .Release.Namespace }}
  {{- include "bellglass.labels" . | nindent 2 }}
data:
  config.toml: {{ toJson .Values.config }}
  {{- range $name, $text := .Values.profiles }}
  profile.{{ $name }}.toml: {{ toJson $text }}
  {{- end }}
