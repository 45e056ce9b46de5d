// Package fleet runs the controller of agent-sandbox, and kube-proxy, on a
// cluster with the chart, and applies the files in docs/fleet.md. It needs root
// and the tag e2e: run `sudo make test-fleet`.
package fleet
