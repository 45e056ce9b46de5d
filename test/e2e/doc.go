// Package e2e tests bellglass under real containerd, ctr, nerdctl and runsc,
// one file for each feature. The tests need root and the tag e2e: run
// `sudo make test-e2e`.
package e2e
