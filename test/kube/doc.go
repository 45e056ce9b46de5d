// Package kube installs the chart on a real one-node cluster and tests pods
// there. The tests need root and the tag e2e: run `sudo make test-kube`.
package kube
