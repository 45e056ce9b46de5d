//go:build e2e

package e2e

import "testing"

// Each script would outlast the harness's own limit on a command.

func TestProfileTimeoutEndsTheContainer(t *testing.T) {
	b := newBed(t, defaultProfile("default", "[limits]\ntimeout = \"3s\""))
	b.sh("trap '' TERM; sleep 3600 & sleep 3600").Exits(t, 137)
}

func TestStrictEndsAfterTenSeconds(t *testing.T) {
	b := newBed(t, nil)
	result := b.sh("sleep 3600", profile("strict"))
	result.Exits(t, 137)
	if result.Took.Seconds() < 10 {
		t.Errorf("ended after only %v", result.Took)
	}
}

func TestExecTimeoutEndsOnlyTheExec(t *testing.T) {
	b := newBed(t, nil)
	id := b.idle(t)
	b.Nerdctl("exec", "--env=BELLGLASS_TIMEOUT=1s", id, "sh", "-c", "trap '' TERM; sleep 777; true").Fails(t, "137")
	b.exec(id, "sh", "-c", "ps | grep -c 'sleep 77[7]' || true").Prints(t, "0")
	b.Nerdctl("exec", "--env=BELLGLASS_TIMEOUT=1h", id, "sh", "-c", "echo ${BELLGLASS_TIMEOUT-stripped}").Prints(t, "stripped")
	b.Nerdctl("exec", "--env=BELLGLASS_TIMEOUT=soon", id, "true").Fails(t, "BELLGLASS_TIMEOUT")
}
