//go:build e2e

package soak

import (
	"encoding/json"
	"flag"
	"fmt"
	"testing"

	"github.com/bellglass/bellglass/sandbox"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

var hogs = flag.Int("hogs", 100, "how many hogs one sandbox must survive")

// hogKinds each want far more than the limit.
var hogKinds = []struct{ name, script string }{
	{"one allocation", `python3 -c 'b = b"x" * (2 << 30)'`},
	{"chunks", `python3 -c 'l = [bytes([1]) * (1 << 20) for _ in range(9999)]'`},
	{"small objects", `python3 -c 'l = [str(i) for i in range(1 << 30)]'`},
	{"numpy", `python3 -c 'import numpy; numpy.ones((20000, 20000))'`},
	{"Node's buffers", `node -e 'for (const l = [];;) l.push(Buffer.alloc(1 << 20, 1))'`},
	{"Node's heap", `node --max-old-space-size=4000 -e 'for (const l = [];;) l.push(new Array(1000).fill(l.length))'`},
	{"eight processes", `for i in 1 2 3 4 5 6 7 8; do python3 -c 'import time; b = b"x" * (60 << 20); time.sleep(999)' & done; wait`},
	{"many small processes", `while :; do guest hold 6 >/dev/null & sleep 0.02; done`},
	{"a pipeline", `tail /dev/zero | cat`},
	{"a file in memory", `python3 -c 'import os, time
f = os.memfd_create("hog")
while True:
    try: os.write(f, bytes(1 << 20))
    except OSError: bytearray(1 << 20)'`},
}

// The bystander is larger than any one process of some hogs.
const bystander = `python3 -c 'import time; b = b"x" * (64 << 20); print("full", flush=True); time.sleep(86400)'`

// call is bellglass exec --json.
func (r *rig) call(id, script string, flags ...string) *harness.Command {
	return r.Command("bellglass", append(append([]string{"exec", "--json"}, flags...), id, "sh", "-c", script)...)
}

func resultOf(ran harness.Result) (result sandbox.Result, err error) {
	if err := json.Unmarshal([]byte(ran.Stdout), &result); err != nil {
		return result, fmt.Errorf("%v: %w", ran, err)
	}
	return result, nil
}

func TestSandboxAndBystanderSurviveEveryHog(t *testing.T) {
	r := newRig(t, harness.Debian())
	id := r.Run("bellglass", "start", "--memory=256m", harness.DebianImage).OK(t)
	r.call(id, "echo kept >/tmp/file").Run().OK(t)
	// A call of its own, so that its result can show the blame going astray.
	beside := r.Command("bellglass", "exec", id, "sh", "-c", "exec "+bystander)
	beside.Timeout = 100 * patience
	assert.NoError(t, beside.Start())
	harness.Eventually(t, func() error { return assert.Missing(beside.Printed(), "full") })

	for i := range *hogs {
		kind := hogKinds[i%len(hogKinds)]
		got, err := resultOf(r.call(id, kind.script, "--timeout=110s").Run())
		r.check(err)
		if got.Reason != sandbox.OutOfMemory || got.ExitCode != statusKilled || got.MemoryKills != 1 || !got.SandboxRunning {
			t.Fatalf("hog %d (%s) ended as %+v", i, kind.name, got)
		}
		got, err = resultOf(r.call(id, "cat /tmp/file; cat /proc/[0-9]*/comm | grep -cE 'python|node|tail|guest'; exit 137").Run())
		r.check(err)
		if got.Reason != sandbox.Exited || got.MemoryKills != 0 || got.Output != "kept\n1\n" {
			t.Fatalf("the call after hog %d (%s) ended as %+v", i, kind.name, got)
		}
	}
	r.Run("bellglass", "rm", id).OK(t)
	if end := beside.Wait(); end.Status != statusKilled || assert.Missing(end.Stderr, "out of memory") == nil {
		t.Errorf("the bystander ended as %v", end)
	}
}
