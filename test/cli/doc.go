// Package cli tests the bellglass command against a private containerd. Each
// file in testdata is a testscript that runs inside a daemon's namespaces.
package cli
