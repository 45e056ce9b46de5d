//go:build e2e

package vm

import (
	"flag"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

var hogs = flag.Int("hogs", 4, "how many hogs one sandbox must survive")

// The machine is emulated, so its hogs are those that start quickly.
var hogKinds = []string{
	"exec guest allocate 999",
	"tail /dev/zero | cat",
	"for i in 1 2 3 4 5 6; do guest hold 18 & done; wait",
	`awk 'BEGIN { for (s = sprintf("%999s", ""); ; i++) kept[i] = s i }'`,
}

func TestSandboxAndBystanderSurviveEveryHog(t *testing.T) {
	bellglass := []string{"env", "CONTAINERD_NAMESPACE=" + namespace, "bellglass"}
	id := run(append(bellglass, "start", "--memory=96m", busybox)...).OK(t)
	defer func() { run(append(bellglass, "rm", id)...).OK(t) }()
	call := func(script string) []string { return append(bellglass, "exec", "--json", id, "sh", "-c", script) }
	run(call("echo kept >/tmp/file; guest hold 24 >/tmp/held 2>&1 & until [ -s /tmp/held ]; do sleep 1; done")...).OK(t)
	for i := range *hogs {
		run(call(hogKinds[i%len(hogKinds)])...).Fails(t, `"exit_code":137`, `"reason":"out-of-memory"`, `"memory_kills":1`, `"sandbox_running":true`)
		assert.Contains(t, run(call("cat /tmp/file; pidof guest tail awk | wc -w")...).OK(t), `"output":"kept\n1\n"`, `"memory_kills":0`)
	}
}
