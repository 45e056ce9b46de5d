# The settings of the cluster that the tests share.
config: |
  version = 1
  default_profile = "default"
  allowed_profiles = ["strict", "small", "tokens", "host", "host-child", "disk", "audited"]

  [mounts]
  allow = ["/var/lib/host/common"]

  [namespaces.fixed]
  default_profile = "small"

  [namespaces.serving]
  allowed_profiles = ["web", "web-child", "web-closed"]

  [namespaces.picking]
  allowed_profiles = ["web", "web-child", "web-closed"]

  # Spelt oddly: the chart must read it as the shim does.
  [namespaces.Narrow-Team]
  Allowed-Profiles = [" Tokens"]

profiles:
  small: |
    version = 1
    [limits]
    memory = "128MiB"
    processes = 32
    [scratch]
    empty_dir = "8MiB"
  web: |
    version = 1
    [Ingress]
    ports = [8080, "8081", "9000 - 9010"]
  web-child: |
    version = 1
    extends = "web"
    ingress.Default-Ports = [8080]
  web-closed: |
    version = 1
    extends = "web-child"
    ingress.ports = []
  tokens: |
    version = 1
    [mounts]
    Keep-Tokens = true
  host: |
    version = 1
    [mounts]
    allow = [{ path = "/var/lib/host/work", writable = true }, "/var/lib/host/work/frozen"]
  host-child: |
    version = 1
    extends = "host"
  disk: |
    version = 1
    [scratch]
    empty_dir = "disk"
  audited: |
    version = 1
    [audit]
    syscalls = "denied"

policy:
  extraVolumeTypes: [fc]
