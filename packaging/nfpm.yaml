# packaging/build sets the variables.
name: bellglass
version: ${VERSION}
version_schema: none
arch: ${ARCH}
section: admin
maintainer: The bellglass project
license: Apache-2.0
description: |
  hardened gVisor sandboxes for untrusted code, under containerd
  A containerd shim that gives each container a read-only root, a non-root
  user, no capabilities, a syscall allowlist and no network, and runs it under
  gVisor. It carries the runsc that it was tested with, off the PATH.
# Not a dependency: k3s and nerdctl's bundle bring a containerd of their own.
suggests:
  - containerd (>= 1.7) | containerd.io (>= 1.7)
contents:
  - { src: "${PROGRAMS}", dst: /usr/lib/bellglass, type: tree, expand: true }
  - { src: "${SHARE}", dst: /usr/share, type: tree, expand: true }
  - { src: packaging/bellglass-serve.service, dst: /usr/lib/systemd/system/bellglass-serve.service, file_info: { mode: 0644 } }
  - { src: ../lib/bellglass/bellglass, dst: /usr/bin/bellglass, type: symlink }
  - { src: ../lib/bellglass/containerd-shim-bellglass-v1, dst: /usr/bin/containerd-shim-bellglass-v1, type: symlink }
scripts:
  preremove: packaging/prerm
