# The image that `make push-image` built, with its tag or digest. Required.
image: ""
imagePullSecrets: []

# "uninstall" takes bellglass off every node. Do that before `helm uninstall`.
action: install

# The node's /etc/bellglass/config.toml. The admission policy is derived from
# this and from the profiles, so that it judges pods as the shim will.
config: |
  version = 1

# The node's /etc/bellglass/profiles/NAME.toml, by NAME.
profiles: {}

installer:
  # The nodes that get the runtime.
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  # More flags for `bellglass install` and `uninstall`, such as --prefix=/opt.
  extraArgs: []

runtimeClass:
  # What a sandbox costs beyond its containers. docs/kubernetes.md has the method.
  overhead:
    memory: 32Mi
  # Labels that send sandboxed pods to nodes, in the place of bellglass.io/ready.
  # For a pool that scales from zero, give a label that the pool itself declares.
  nodeSelector: {}
  # Added to every sandboxed pod, for nodes that are tainted to keep others off.
  tolerations: []

metrics:
  # For the Prometheus Operator. The installer's pods always serve /metrics on port 9440.
  podMonitor:
    enabled: false
    # Those by which your Prometheus selects its PodMonitors.
    labels: {}

policy:
  # Check pods at `kubectl apply` in namespaces labelled bellglass.io/enforce=true.
  enabled: true
  # More types of volume that a pod may declare, such as csi or nfs. With these a
  # pod names a server of its own choice, and so has a way out of the sandbox.
  extraVolumeTypes: []

networkPolicy:
  # Existing namespaces in which to deny all traffic to and from every pod.
  namespaces: []
  # Lets clients reach the ports that the profiles offer under [ingress].
  ingress:
    # Existing namespaces whose pods may be connected to.
    namespaces: []
    # Who may connect, as NetworkPolicy peers. kubelet's probes and port-forward need none.
    from: []
  # Lets out the gateway of a profile with egress.allow. It connects from its
  # pod's address, so the first policy would stop it.
  egress:
    # Existing namespaces whose pods may reach DNS, and public addresses on `ports`.
    namespaces: []
    ports: [443]
    # The cluster's name servers, as NetworkPolicy peers.
    dns:
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: kube-system
        podSelector:
          matchLabels:
            k8s-app: kube-dns
    # More egress rules: for an upstream proxy, or the ranges in egress.allow_private.
    extraRules: []
