// Package critest runs Kubernetes' conformance tests for runtimes against the
// handler, and holds the failures to the table in docs/kubernetes.md. It needs
// root and the tag e2e: run `sudo make test-critest`.
package critest
