# Generated from deploy/chart by `make manifests`.
---
# A backstop: a sandbox has no network but what its profile opens.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bellglass-default-deny
  namespace: "agents"
  labels:
    app.kubernetes.io/name: bellglass
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
