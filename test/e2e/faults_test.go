//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// pidsOf lists the bed's processes that match.
func pidsOf(t *testing.T, b harness.Bed, match func(harness.Process) bool) (pids []string) {
	t.Helper()
	processes, err := b.Processes()
	assert.NoError(t, err)
	for _, process := range processes {
		if match(process) {
			pids = append(pids, fmt.Sprint(process.PID))
		}
	}
	return pids
}

func killShim(t *testing.T, b harness.Bed, id string) {
	t.Helper()
	shims := pidsOf(t, b, func(p harness.Process) bool {
		return strings.HasPrefix(p.Name, "containerd-shim") && slices.Contains(p.Args, id)
	})
	assert.Equal(t, "the number of shims", len(shims), 1)
	b.Host(t, "kill -KILL "+shims[0])
}

func TestKilledShimIsCleanedUpFromTheBundle(t *testing.T) {
	b := newBed(t, nil)
	for _, state := range []string{"running", "paused"} {
		b.Ctr("run", "--detach", "--null-io", "--runtime", b.Runtime, busybox, state, "sleep", "3600").OK(t)
		b.Ctr("task", "exec", "--detach", "--exec-id=second", state, "sleep", "3600").OK(t)
		if state == "paused" {
			b.Ctr("task", "pause", state).OK(t)
		}
		killShim(t, b, state)
		b.NothingLeft(t)
	}
}

func TestShimKilledWhileContainerdIsDown(t *testing.T) {
	b := newBed(t, nil)
	b.Ctr("run", "--detach", "--null-io", "--runtime", b.Runtime, busybox, "orphan", "sleep", "3600").OK(t)
	b.Containerd.Kill()
	killShim(t, b, "orphan")
	assert.NoError(t, b.StartContainerd())
	b.NothingLeft(t)
}

func TestContainersOutliveContainerd(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	b.Exec(id, "sh", "-c", "echo kept >/tmp/file").OK(t)
	b.Containerd.Kill()
	assert.NoError(t, b.StartContainerd())
	b.Exec(id, "cat", "/tmp/file").Prints(t, "kept")
	wantControls(t, b.Exec(id, "bellglass-probe", "--json"), true)
}

func TestKilledSandboxEndsTheTask(t *testing.T) {
	b := newBed(t, nil)
	a := newAPI(t, b)
	task := a.running(t, "victim")
	b.Host(t, fmt.Sprint("kill -KILL ", task.Pid()))
	assert.Equal(t, "the status", a.collect(t, task), 137)
}

// A stopped sandbox answers no runsc call.
func TestStoppedSandboxCanBeRemoved(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	everything := func(harness.Process) bool { return true }
	before := pidsOf(t, b, everything)
	b.Host(t, "kill -STOP "+b.Inspect(t, id, "State.Pid"))

	var calls errgroup.Group
	for _, verb := range []string{"metrics", "metrics", "metrics", "ps", "ps"} {
		calls.Go(func() error { return b.Ctr("task", verb, id).Err })
	}
	assert.NoError(t, calls.Wait())
	harness.Eventually(t, func() error {
		piled := pidsOf(t, b, func(p harness.Process) bool {
			return p.Name == "runsc" && !slices.Contains(before, fmt.Sprint(p.PID))
		})
		return assert.Mismatch("the number of runsc calls still waiting", len(piled), 0)
	})
	assert.Contains(t, b.Ctr("task", "list").OK(t), "RUNNING")

	b.Nerdctl("rm", "--force", id).OK(t)
}
