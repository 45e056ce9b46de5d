//go:build e2e

package e2e

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestOnlyTheHogOfAnyEngineDies(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t, "--memory=128m")
	b.Exec(id, "sh", "-c", "echo kept >/tmp/file; guest hold 24 >/tmp/held 2>&1 & until [ -s /tmp/held ]; do sleep 0.1; done").OK(t)
	const survivors = "cat /tmp/file; ps -o stat,args | grep -v ^Z | grep -c 'gues[t]'"

	b.Exec(id, "sh", "-c", "guest allocate 999 | cat").Fails(t, "bellglass: out of memory", "137")
	b.Exec(id, "sh", "-c", survivors).Prints(t, "kept\n1")

	// One that no call waits for, beside a call that must not get the blame.
	b.Exec(id, "sh", "-c", "(until [ -e /tmp/go ]; do sleep 0.1; done; guest allocate 999; echo $? >/tmp/status) >/dev/null 2>&1 &").OK(t)
	b.Exec(id, "sh", "-c", "touch /tmp/go; until [ -s /tmp/status ]; do sleep 0.1; done; cat /tmp/status").Prints(t, "137")
	b.Exec(id, "sh", "-c", survivors).Prints(t, "kept\n1")

	// The limit is as real afterwards. One that ended at once could pass it by so little before it is stopped.
	b.Exec(id, "guest", "allocate", "50").Prints(t, "allocated")
	b.Exec(id, "guest", "hold", "100").Fails(t, "bellglass: out of memory")
	assert.Equal(t, "the container", b.Inspect(t, id, "State.Status"), "running")
}

func TestMainProcessOutlivesItsGreedyChild(t *testing.T) {
	b := newBed(t, nil)
	b.Sh("guest allocate 999 2>&- || echo $?", "--memory=96m").Prints(t, "137")
}

func TestGuardThatDiesLeavesNothingHung(t *testing.T) {
	b := newBed(t, nil)
	id := b.Detach(t, "--memory=96m", busybox, "sh", "-c", "sleep 3; exec guest allocate 999")
	shim := shimPID(t, b)
	b.Host(t, "kill -STOP "+shim)
	err := harness.Await(harness.DefaultTimeout, func() error {
		return assert.Missing(b.Host(t, `find /sys/fs/cgroup -path "*$0*" \( -name memory.oom_control -o -name memory.events \) -exec cat {} + |
			grep -qE '^(under_oom|high) [1-9]' && echo stalled || true`, id), "stalled")
	})
	b.Host(t, "kill -KILL "+shim)
	assert.NoError(t, err)
	b.Nerdctl("rm", "--force", id)
	b.NothingLeft(t)
}

// The kernel charges its cache of the host's lookups to the sandbox too.
func TestCachesAreNoHog(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[mounts]\nallow = ['/var/lib/tree']"))
	b.Host(t, "mkdir /var/lib/tree; cd /var/lib/tree; truncate -s 200M large")
	const look = "cat /tree/large >/dev/null; name=$(printf %0200d 0); for i in $(seq 60000); do [ -e /tree/$name$i ] || :; done"
	b.Sh(look, "--memory=40m", "--volume=/var/lib/tree:/tree:ro").OK(t)
}
