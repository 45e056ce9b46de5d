version: "2"

run:
  build-tags: [e2e]
  allow-serial-runners: true

linters:
  default: standard

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
