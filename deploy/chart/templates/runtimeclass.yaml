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
  # The installer sets this label once a sandbox has worked on the node.
  nodeSelector:
    bellglass.io/ready: "true"
  {{- with .Values.runtimeClass.tolerations }}
  tolerations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
