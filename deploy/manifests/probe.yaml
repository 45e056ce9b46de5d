# Generated from deploy/chart by `make manifests`.
---
# Tries each control from inside, and fails if one is broken. The pod asks for
# no protection itself: all that holds is the RuntimeClass's doing.
apiVersion: v1
kind: Pod
metadata:
  name: bellglass-probe
  namespace: bellglass-system
  labels:
    app.kubernetes.io/name: bellglass
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  runtimeClassName: bellglass
  restartPolicy: Never
  containers:
    - name: probe
      image: "registry.example.com/bellglass:TAG"
      command: [/bellglass/bellglass-probe]
