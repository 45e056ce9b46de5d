# Generated from deploy/chart by `make manifests`.
---
# Lets chosen clients reach the ports that the profiles offer.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bellglass-ingress
  namespace: "agents"
  labels:
    app.kubernetes.io/name: bellglass
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: orchestrator
      ports:
        - {protocol: TCP, port: 8080}
