# Generated from deploy/chart by `make manifests`.
---
# For the egress gateway, which picks the hosts. A sandbox has no other way out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bellglass-egress
  namespace: "agents"
  labels:
    app.kubernetes.io/name: bellglass
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
          podSelector:
            matchLabels:
              k8s-app: kube-dns
      ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
    # Not the private and link-local ranges, where clusters and metadata servers live.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3
      ports:
        - {protocol: TCP, port: 443}
