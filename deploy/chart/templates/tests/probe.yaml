# Tries each control from inside, and fails if one is broken. The pod asks for
# no protection itself: all that holds is the RuntimeClass's doing.
apiVersion: v1
kind: Pod
metadata:
  name: bellglass-probe
  namespace: {{ .Release.Namespace }}
  {{- include "bellglass.labels" . | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  runtimeClassName: bellglass
  restartPolicy: Never
  {{- with .Values.imagePullSecrets }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: probe
      image: {{ include "bellglass.image" . }}
      command: [/bellglass/bellglass-probe]
