apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: bellglass
  {{- include "bellglass.labels" . | nindent 2 }}
handler: bellglass
{{- with .Values.runtimeClass.overhead }}
overhead:
  podFixed:
    {{- toYaml . | nindent 4 }}
{{- end }}
scheduling:
  nodeSelector:
    {{- with .Values.runtimeClass.nodeSelector }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- if or (empty .Values.runtimeClass.nodeSelector) (eq .Values.action "uninstall") }}
    # The installer sets this label once a sandbox has worked on the node.
    bellglass.io/ready: "true"
    {{- end }}
  {{- with .Values.runtimeClass.tolerations }}
  tolerations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
