//go:build e2e

package egress

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// pidOf finds the one process whose first argument ends in name.
func (w world) pidOf(t *testing.T, name string) string {
	t.Helper()
	processes, err := w.Processes()
	assert.NoError(t, err)
	processes = slices.DeleteFunc(processes, func(p harness.Process) bool { return len(p.Args) == 0 || !strings.HasSuffix(p.Args[0], name) })
	if len(processes) != 1 {
		t.Fatalf("want one %s, found %v", name, processes)
	}
	return fmt.Sprint(processes[0].PID)
}

// tagNamespaces gives an ID to each network namespace that a process holds open.
// The kernel lists an ID for exactly as long as its namespace exists.
func (w world) tagNamespaces(t *testing.T, pid string) {
	t.Helper()
	w.Run("sh", "-ec", tagScript, "sh", pid).OK(t)
	assert.Equal(t, "the namespaces held", w.tagged(t), 2)
}

const tagScript = `
for fd in /proc/$1/fd/*; do
	target=$(readlink $fd) || continue
	case $tagged in *"$target"*) continue; esac
	case $target in net:*)
		tagged=$tagged$target
		name=tag${fd##*/}
		mkdir -p /run/netns; ln -s $fd /run/netns/$name
		ip netns set $name $((1000 + ${fd##*/}))
		rm /run/netns/$name
	esac
done`

func (w world) tagged(t *testing.T) (count int) {
	t.Helper()
	for line := range strings.Lines(w.Run("ip", "netns", "list-id").OK(t)) {
		var id int
		if _, err := fmt.Sscanf(line, "nsid %d", &id); err == nil && id >= 1000 {
			count++
		}
	}
	return count
}

func (w world) awaitNoNamespaces(t *testing.T) {
	t.Helper()
	harness.Eventually(t, func() error {
		if left := w.tagged(t); left > 0 {
			return fmt.Errorf("%d network namespaces are left", left)
		}
		return nil
	})
}

const shimName, gatewayName = "containerd-shim-bellglass-v1", "bellglass-gateway"
