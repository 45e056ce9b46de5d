//go:build e2e

package e2e

import (
	"fmt"
	"syscall"
	"testing"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"golang.org/x/sync/errgroup"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestExecPrintsOnlyTheOutput(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	result := b.Nerdctl("exec", "--workdir=/var", "--env=WORD=out", id, "sh", "-c", "echo $WORD $PWD; echo err >&2")
	if result.Status != 0 || result.Stdout != "out /var\n" || result.Stderr != "err\n" {
		t.Fatal(result)
	}
}

func TestSignalEndsAnExec(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	command := start(t, b.Command("nerdctl", "exec", id, "sh", "-c", "echo started; exec sleep 777"))
	awaitOutput(t, command.Printed, "started")
	assert.NoError(t, command.Process.Signal(syscall.SIGTERM))
	command.Wait().Fails(t, "143")
	b.Exec(id, "sh", "-c", "ps | grep -c 'sleep 77[7]' || true").Prints(t, "0")
}

// runsc's own detached mode drops every argument that contains the word.
func TestExecMayMentionDetach(t *testing.T) {
	b := newBed(t, nil)
	newAPI(t, b).running(t, "detach-me")
	b.Ctr("task", "exec", "--exec-id=detach", "detach-me", "sh", "-c", `echo detach "$@"`, "sh", "--detach", "-detach=1").
		Prints(t, "detach --detach -detach=1")
}

func TestConcurrentExecsKeepTheirOwnResults(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range 40 {
		group.Go(func() error {
			result := b.Ctr("task", "exec", fmt.Sprint("--exec-id=e", i), id, "sh", "-c", fmt.Sprintf("echo %d; exit %[1]d", i))
			if result.Status != i || result.Stdout != fmt.Sprintln(i) {
				return fmt.Errorf("exec %d: %v", i, result)
			}
			return nil
		})
	}
	assert.NoError(t, group.Wait())
}

func TestExecStates(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	task := a.running(t, "states")
	process := a.exec(t, task, "one", "exec sleep 3600", cio.NullIO)
	a.wantState(t, process, containerd.Created)
	assert.NoError(t, process.Start(a.ctx))
	a.wantState(t, process, containerd.Running)
	a.bed.Ctr("task", "exec", "--exec-id=one", task.ID(), "true").Fails(t, "already exists")

	assert.NoError(t, process.Kill(a.ctx, syscall.SIGKILL))
	assert.Equal(t, "the status", a.collect(t, process), 137)
	a.wantState(t, task, containerd.Running)
	assert.Equal(t, "the status under a reused ID", a.finish(t, a.exec(t, task, "one", "exit 4", cio.NullIO)), 4)
}

func TestExecEndsWithItsContainer(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	task := a.running(t, "ending")
	process := a.exec(t, task, "orphan", "exec sleep 3600", cio.NullIO)
	assert.NoError(t, process.Start(a.ctx))
	assert.NoError(t, task.Kill(a.ctx, syscall.SIGKILL))
	assert.Equal(t, "the exec's status", a.wait(t, process), 137)
}

func TestExecExitsWhileItsChildHoldsTheOutput(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	var output harness.Buffer
	process := a.exec(t, a.running(t, "parent"), "forks", "sleep 3600 & echo done; exit 5", a.fifos(cio.WithStreams(nil, &output, &output)))
	assert.NoError(t, process.Start(a.ctx))
	assert.Equal(t, "the status", a.wait(t, process), 5)
	awaitOutput(t, output.String, "done")
}
