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
func (b bed) pidsOf(t *testing.T, match func(harness.Process) bool) (pids []string) {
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

func (b bed) killShim(t *testing.T, id string) {
	t.Helper()
	shims := b.pidsOf(t, func(p harness.Process) bool {
		return strings.HasPrefix(p.Name, "containerd-shim") && slices.Contains(p.Args, id)
	})
	assert.Equal(t, "the number of shims", len(shims), 1)
	b.host(t, "kill -KILL "+shims[0])
}

func TestKilledShimIsCleanedUpFromTheBundle(t *testing.T) {
	b := newBed(t, nil)
	for _, state := range []string{"running", "paused"} {
		b.Ctr("run", "--detach", "--null-io", "--runtime", b.runtime, busybox, state, "sleep", "3600").OK(t)
		b.Ctr("task", "exec", "--detach", "--exec-id=second", state, "sleep", "3600").OK(t)
		if state == "paused" {
			b.Ctr("task", "pause", state).OK(t)
		}
		b.killShim(t, state)
		b.nothingLeft(t)
	}
}

func TestShimKilledWhileContainerdIsDown(t *testing.T) {
	b := newBed(t, nil)
	b.Ctr("run", "--detach", "--null-io", "--runtime", b.runtime, busybox, "orphan", "sleep", "3600").OK(t)
	b.Containerd.Kill()
	b.killShim(t, "orphan")
	assert.NoError(t, b.StartContainerd())
	b.nothingLeft(t)
}

func TestContainersOutliveContainerd(t *testing.T) {
	b := newBed(t, nil)
	id := b.idle(t)
	b.exec(id, "sh", "-c", "echo kept >/tmp/file").OK(t)
	b.Containerd.Kill()
	assert.NoError(t, b.StartContainerd())
	b.exec(id, "cat", "/tmp/file").Prints(t, "kept")
	wantControls(t, b.exec(id, "bellglass-probe", "--json"), true)
}

func TestKilledSandboxEndsTheTask(t *testing.T) {
	b := newBed(t, nil)
	a := b.api(t)
	task := a.running(t, "victim")
	b.host(t, fmt.Sprint("kill -KILL ", task.Pid()))
	assert.Equal(t, "the status", a.collect(t, task), 137)
}

// A stopped sandbox answers no runsc call.
func TestStoppedSandboxCanBeRemoved(t *testing.T) {
	b := newBed(t, nil)
	id := b.idle(t)
	everything := func(harness.Process) bool { return true }
	before := b.pidsOf(t, everything)
	b.host(t, "kill -STOP "+b.inspect(t, id, "State.Pid"))

	var calls errgroup.Group
	for _, verb := range []string{"metrics", "metrics", "metrics", "ps", "ps"} {
		calls.Go(func() error { return b.Ctr("task", verb, id).Err })
	}
	assert.NoError(t, calls.Wait())
	harness.Eventually(t, func() error {
		piled := b.pidsOf(t, func(p harness.Process) bool {
			return p.Name == "runsc" && !slices.Contains(before, fmt.Sprint(p.PID))
		})
		return assert.Mismatch("the number of runsc calls still waiting", len(piled), 0)
	})
	assert.Contains(t, b.Ctr("task", "list").OK(t), "RUNNING")

	b.Nerdctl("rm", "--force", id).OK(t)
}
