//go:build e2e

package e2e

import "testing"

// containerd's source marks these as due to go, now that standard input has the same.
func TestShimStartsWithoutItsFlags(t *testing.T) {
	b := newBed(t, files{"/run/flagless": `#!/bin/sh
case "$*" in
*start) exec env -u TTRPC_ADDRESS -u GRPC_ADDRESS -u NAMESPACE containerd-shim-bellglass-v1 start ;;
*) exec containerd-shim-bellglass-v1 "$@" ;;
esac
`})
	b.Host(t, "install /run/flagless /var/lib/flagless")
	b.Ctr("run", "--rm", "--runtime=/var/lib/flagless", busybox, "one", "id", "-u").Prints(t, "1001")
	b.Script("containerd-shim-bellglass-v1 start </dev/null").Fails(t, "needs a container's ID")
}
