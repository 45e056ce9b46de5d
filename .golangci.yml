version: "2"

run:
  build-tags: [e2e]
  allow-serial-runners: true

linters:
  default: standard
  enable: [depguard]
  settings:
    # Imports run down this list: cmd, sandbox, shim, spec, profiles, seccomp, internal.
    # Go itself keeps cmd from being imported. Each rule names a floor,
    # and the folders that may not import it.
    depguard:
      rules:
        sandbox:
          files:
            - "${base-path}/{shim,spec,profiles,seccomp,internal}/**"
          deny:
            - pkg: github.com/bellglass/bellglass/sandbox
              desc: imports run down the list in docs/architecture.md
        shim:
          files:
            - "$all"
            - "!${base-path}/{shim,cmd/containerd-shim-bellglass-v1}/**"
          deny:
            - pkg: github.com/bellglass/bellglass/shim
              desc: clients reach the shim through containerd; what both need belongs in internal/wire
        spec:
          files:
            - "${base-path}/{profiles,seccomp,internal}/**"
          deny:
            - pkg: github.com/bellglass/bellglass/spec
              desc: imports run down the list in docs/architecture.md
        profiles:
          files:
            - "${base-path}/{seccomp,internal}/**"
          deny:
            - pkg: github.com/bellglass/bellglass/profiles
              desc: imports run down the list in docs/architecture.md
        seccomp:
          files:
            - "${base-path}/internal/**"
          deny:
            - pkg: github.com/bellglass/bellglass/seccomp
              desc: imports run down the list in docs/architecture.md
        test:
          files:
            - "!$test"
            - "!${base-path}/test/**"
          deny:
            - pkg: github.com/bellglass/bellglass/test
              desc: the harness is for tests alone
        front-ends:
          files:
            - "${base-path}/cmd/bellglass/internal/{cli,mcp,e2b}/**"
            - "!$test"
          deny:
            - pkg: github.com/containerd/containerd
              desc: a front end only translates, and calls package sandbox

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
