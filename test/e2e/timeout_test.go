//go:build e2e

package e2e

import (
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

// Each script would outlast the harness's own limit on a command.

func TestProfileTimeoutEndsTheContainer(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[limits]\ntimeout = \"3s\""))
	b.Sh("trap '' TERM; sleep 3600 & sleep 3600").Exits(t, 137)
}

func TestStrictEndsAfterTenSeconds(t *testing.T) {
	b := newBed(t, nil)
	result := b.Sh("sleep 3600", harness.Profile("strict"))
	result.Exits(t, 137)
	if result.Took.Seconds() < 10 {
		t.Errorf("ended after only %v", result.Took)
	}
}

func TestExecTimeoutEndsOnlyTheExec(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	b.Nerdctl("exec", "--env=BELLGLASS_TIMEOUT=1s", id, "sh", "-c", "trap '' TERM; sleep 777; true").Fails(t, "137")
	b.Exec(id, "sh", "-c", "ps | grep -c 'sleep 77[7]' || true").Prints(t, "0")
	b.Nerdctl("exec", "--env=BELLGLASS_TIMEOUT=1h", id, "sh", "-c", "echo ${BELLGLASS_TIMEOUT-stripped}").Prints(t, "stripped")
	b.Nerdctl("exec", "--env=BELLGLASS_TIMEOUT=soon", id, "true").Fails(t, "BELLGLASS_TIMEOUT")
}
