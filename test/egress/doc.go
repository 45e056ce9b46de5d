// Package egress tests the gateway from inside real sandboxes, against the
// mock servers of package mocknet. The tests need root and the tag e2e: run
// `sudo make test-egress`.
package egress
