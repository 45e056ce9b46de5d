// Package versions runs a container and a pod under each containerd release
// that the shim serves. It needs root and the tag e2e: run
// `sudo make test-versions`.
package versions
