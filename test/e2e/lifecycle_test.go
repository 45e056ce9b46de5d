//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"syscall"
	"testing"

	"github.com/containerd/containerd/api/services/tasks/v1"
	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/errdefs"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// An agent reads any stray line as its tool's output. Such lines come of races,
// hence the repeats.
func TestRunPrintsOnlyTheOutput(t *testing.T) {
	b := newBed(t, nil)
	for range 10 {
		result := b.NerdctlRun(busybox, "echo", "hi")
		if result.Status != 0 || result.Stdout != "hi\n" || result.Stderr != "" {
			t.Fatal(result)
		}
	}
}

func TestExitStatusIsRight200Times(t *testing.T) {
	b := newBed(t, nil)
	for range 200 {
		b.Sh("exit 7").Exits(t, 7)
	}
}

func TestExitStatuses(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	// 2 is also how a crashed sandbox ends, and 128 how runsc reports its own failures.
	for _, status := range []int{0, 2, 128, 255} {
		script := fmt.Sprint("exit ", status)
		b.CtrRun(busybox, "first", "sh", "-c", script).Exits(t, status)
		b.Ctr("task", "exec", "--exec-id=second", id, "sh", "-c", script).Exits(t, status)
	}
	b.Ctr("task", "exec", "--exec-id=killed", id, "sh", "-c", "kill -TERM $$").Exits(t, 143)
}

func TestMissingProgramIsNamed(t *testing.T) {
	b := newBed(t, nil)
	b.NerdctlRun(busybox, "no-such-program").Fails(t, "no-such-program: executable file not found (hint: ")
	b.NothingLeft(t)

	id := b.Idle(t)
	b.Exec(id, "no-such-program").Fails(t, "no-such-program: executable file not found (hint: ")
	b.Exec(id, "/etc/passwd").Fails(t, "cannot run /etc/passwd: permission denied (hint: ")
	b.Exec(id, "echo", "alive").Prints(t, "alive")
}

func TestLogsKeepTheStreamsApart(t *testing.T) {
	b := newBed(t, nil)
	id := b.Detach(t, busybox, "sh", "-c", "echo out; echo err >&2")
	b.AwaitStatus(t, id, "exited")
	harness.Eventually(t, func() error {
		logs := b.Nerdctl("logs", id)
		return assert.Mismatch("stdout|stderr", logs.Stdout+"|"+logs.Stderr, "out\n|err\n")
	})
}

func TestForcedRemoval(t *testing.T) {
	b := newBed(t, nil)
	stopped := b.Detach(t, busybox, "true")
	b.AwaitStatus(t, stopped, "exited")
	paused := b.Idle(t)
	b.Nerdctl("pause", paused).OK(t)
	neverStarted := b.Container("create", busybox, "true").Run().OK(t)

	for _, id := range []string{stopped, paused, neverStarted, b.Idle(t)} {
		if result := b.Nerdctl("rm", "--force", id); result.Status != 0 || result.Stderr != "" {
			t.Error(result)
		}
	}
	b.Nerdctl("ps", "--all", "--quiet").Prints(t, "")
}

func TestStopAndStartAgain(t *testing.T) {
	b := newBed(t, nil)
	id := b.Detach(t, busybox, "sh", "-c", `trap 'exit 3' TERM; touch /tmp/ready; sleep 3600 & wait`)
	harness.Eventually(t, func() error { return b.Exec(id, "test", "-e", "/tmp/ready").Failure() })
	b.Nerdctl("stop", "--time=60", id).OK(t)
	assert.Equal(t, "the status", b.Inspect(t, id, "State.ExitCode"), "3")

	b.Nerdctl("start", id).OK(t)
	wantControls(t, b.Exec(id, "bellglass-probe", "--json"), true)
	b.Nerdctl("kill", id).OK(t)
	b.Nerdctl("wait", id).Prints(t, "137")
}

func TestTaskStates(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	task := a.create(t, a.container(t, "states", "exec sleep 3600"), cio.NullIO)
	a.wantState(t, task, containerd.Created)
	assert.NoError(t, task.Start(a.ctx))
	a.wantState(t, task, containerd.Running)
	if task.Start(a.ctx) == nil {
		t.Error("a running task started again")
	}
	if _, err := a.TaskService().Delete(a.ctx, &tasks.DeleteTaskRequest{ContainerID: task.ID()}); err == nil {
		t.Fatal("a running task was deleted")
	}

	assert.NoError(t, task.Kill(a.ctx, syscall.SIGKILL))
	assert.Equal(t, "the status", a.wait(t, task), 137)
	a.wantState(t, task, containerd.Stopped)
	// Clients take "not found", and nothing else, to mean that it has ended.
	if err := task.Kill(a.ctx, syscall.SIGKILL); !errdefs.IsNotFound(err) {
		t.Errorf("killing a stopped task gave %v, want not found", err)
	}
	assert.Equal(t, "the status of a late wait", a.collect(t, task), 137)
}

func TestTaskThatNeverStarts(t *testing.T) {
	b := newBed(t, nil)
	a := newAPI(t, b)
	killed := a.create(t, a.container(t, "killed", "true"), cio.NullIO)
	assert.NoError(t, killed.Kill(a.ctx, syscall.SIGKILL))
	assert.Equal(t, "the status", a.collect(t, killed), 137)

	deleted := a.create(t, a.container(t, "deleted", "true"), cio.NullIO)
	_, err := a.TaskService().Delete(a.ctx, &tasks.DeleteTaskRequest{ContainerID: deleted.ID()})
	assert.NoError(t, err)
}

func TestPauseAndResume(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	b.Nerdctl("pause", id).OK(t)
	b.AwaitStatus(t, id, "paused")
	b.Ctr("task", "exec", "--exec-id=paused", id, "true").Fails(t, "paused")

	b.Nerdctl("unpause", id).OK(t)
	b.AwaitStatus(t, id, "running")
	b.Exec(id, "echo", "resumed").Prints(t, "resumed")
}

// The paused container has its input, but does not act on it in all the time
// that another takes to run from start to end.
func TestPausedContainerDoesNotRun(t *testing.T) {
	b := newBed(t, nil)
	a := newAPI(t, b)
	input, feed := io.Pipe()
	defer func() { _ = feed.Close() }()
	var output harness.Buffer
	task := a.create(t, a.container(t, "paused", "echo ready; read line; echo $line"), a.fifos(cio.WithStreams(input, &output, &output)))
	assert.NoError(t, task.Start(a.ctx))
	awaitOutput(t, output.String, "ready")

	assert.NoError(t, task.Pause(a.ctx))
	_, err := io.WriteString(feed, "awake\n")
	assert.NoError(t, err)
	b.Sh("sleep 1").OK(t)
	assert.Equal(t, "the output while paused", output.String(), "ready\n")

	assert.NoError(t, task.Resume(a.ctx))
	awaitOutput(t, output.String, "awake")
}

func TestPidsListsTheProcesses(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	task := a.running(t, "pids")
	count := func() int {
		pids, err := task.Pids(a.ctx)
		assert.NoError(t, err)
		return len(pids)
	}
	before := count()
	if before == 0 {
		t.Fatal("a running task has no process")
	}
	assert.NoError(t, a.exec(t, task, "second", "exec sleep 3600", cio.NullIO).Start(a.ctx))
	harness.Eventually(t, func() error {
		if now := count(); now <= before {
			return fmt.Errorf("%d processes with an exec, and %d without", now, before)
		}
		return nil
	})
}

func TestRuntimeInfo(t *testing.T) {
	b := newBed(t, nil)
	var info struct {
		Name    string
		Version struct{ Version string }
	}
	assert.NoError(t, json.Unmarshal([]byte(b.Ctr("plugins", "inspect-runtime", "--runtime", b.Runtime).OK(t)), &info))
	if info.Name != b.Runtime || info.Version.Version == "" {
		t.Errorf("want the runtime's name and version, got %+v", info)
	}
}
