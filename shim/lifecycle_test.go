package shim

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

func wantCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s", want)
	}
	assert.Equal(t, "the code of "+err.Error(), status.Code(toStatus(err)), want)
}

func TestContainerRunsToItsExit(t *testing.T) {
	r := newRig(t)
	assert.NoError(t, r.create("c", script("echo out; echo err >&2; exit 7")))
	assert.Equal(t, "the status", r.status("c", ""), "CREATED")
	wantCode(t, r.create("c"), codes.AlreadyExists)
	assert.NoError(t, r.start("c", ""))
	assert.Equal(t, "the exit status", r.wait("c", ""), 7)
	assert.Equal(t, "the status", r.status("c", ""), "STOPPED")
	wantCode(t, r.start("c", ""), codes.FailedPrecondition)
	wantCode(t, r.kill("c", "", unix.SIGTERM), codes.NotFound)
	r.remove("c", "")
	assert.Equal(t, "the output", r.read("c.out")+r.read("c.err"), "out\nerr\n")
	assert.Equal(t, "the recorded status", *r.lastRecord().Status, 7)
	r.wantEvents("create start exit:c delete")
	r.nothingLeft("c")
}

func TestExecsEndBeforeTheirContainer(t *testing.T) {
	r := newRig(t)
	r.run("c")
	r.runExec("c", "short", script("echo out; echo err >&2; exit 3"))
	assert.Equal(t, "the exec's status", r.wait("c", "short"), 3)
	wantCode(t, r.exec("c", "short"), codes.AlreadyExists)
	r.remove("c", "short")
	assert.Equal(t, "the output", r.read("short.out")+r.read("short.err"), "out\nerr\n")

	r.runExec("c", "long")
	_, err := r.Delete(r.ctx, &task.DeleteRequest{ID: "c"})
	wantCode(t, err, codes.FailedPrecondition)
	assert.NoError(t, r.kill("c", "", unix.SIGKILL))
	assert.Equal(t, "the container's status", r.wait("c", ""), wire.StatusKilled)
	assert.Equal(t, "the exec's status", r.wait("c", "long"), wire.StatusKilled)
	r.remove("c", "")
	assert.Equal(t, "the reason", r.lastRecord().Reason, wire.Killed)
	assert.Equal(t, "the notices", r.read("c.err")+r.read("long.err"), "")
	r.wantEvents("create start exec-added exec-started exit:short exec-added exec-started outcome exit:long outcome exit:c delete")
	r.nothingLeft("c")
}

func TestSignalReachesOnlyItsProcess(t *testing.T) {
	r := newRig(t)
	r.run("c")
	r.runExec("c", "e")
	assert.NoError(t, r.kill("c", "e", unix.SIGTERM))
	assert.Equal(t, "the exec's status", r.wait("c", "e"), 128+int(unix.SIGTERM))
	assert.Equal(t, "the container's status", r.status("c", ""), "RUNNING")

	assert.NoError(t, r.exec("c", "unstarted"))
	assert.NoError(t, r.kill("c", "unstarted", unix.SIGUSR1))
	assert.Equal(t, "the status after a signal that does not stop", r.status("c", "unstarted"), "CREATED")
	assert.NoError(t, r.kill("c", "unstarted", unix.SIGINT))
	assert.Equal(t, "the exit status", r.wait("c", "unstarted"), 128+int(unix.SIGINT))
}

func TestUnstartedContainerCanBeDeleted(t *testing.T) {
	r := newRig(t)
	assert.NoError(t, r.create("c"))
	r.remove("c", "")
	r.wantEvents("create exit:c delete")
	r.nothingLeft("c")
}

func TestPauseHoldsSignalsUntilTheResume(t *testing.T) {
	r := newRig(t)
	r.run("c")
	r.runExec("c", "e")
	_, err := r.Pause(r.ctx, &task.PauseRequest{ID: "c"})
	assert.NoError(t, err)
	assert.Equal(t, "the status", r.status("c", ""), "PAUSED")
	wantCode(t, r.exec("c", "late"), codes.FailedPrecondition)
	assert.Equal(t, "the hint", r.outcome().Fault.Hint, "resume it first")
	assert.NoError(t, r.kill("c", "e", unix.SIGTERM))
	assert.Equal(t, "runsc was told to kill", strings.Contains(r.read("calls"), "kill"), false)

	_, err = r.Resume(r.ctx, &task.ResumeRequest{ID: "c"})
	assert.NoError(t, err)
	assert.Equal(t, "the exec's status", r.wait("c", "e"), 128+int(unix.SIGTERM))
	r.wantEvents("create start exec-added exec-started paused outcome resumed exit:e")
}

func TestPausedContainerCanBeKilled(t *testing.T) {
	r := newRig(t)
	r.run("c")
	_, err := r.Pause(r.ctx, &task.PauseRequest{ID: "c"})
	assert.NoError(t, err)
	assert.NoError(t, r.kill("c", "", unix.SIGKILL))
	assert.Equal(t, "the exit status", r.wait("c", ""), wire.StatusKilled)
}

func TestTimeoutSaysWhoSetIt(t *testing.T) {
	const limit = "version = 1\nlimits.timeout = '100ms'"
	for name, e := range map[string]struct {
		prepare func(*rig)
		env     []string
		by      wire.Setter
		source  string
	}{
		"profile": {func(r *rig) {
			r.write("profiles/quick.toml", limit)
			r.configure("default_profile = 'quick'")
		}, nil, wire.ByProfile, `profile "quick"`},
		"settings": {func(r *rig) { r.settings = limit }, nil, wire.ByCaller, "set by the caller"},
		"variable": {func(*rig) {}, []string{wire.EnvTimeout + "=100ms"}, wire.ByCaller, "set by the caller"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			e.prepare(r)
			r.run("c", env(e.env...))
			status, end := r.ended("c", "")
			assert.Equal(t, "the exit status", status, wire.StatusKilled)
			assert.Equal(t, "the reason", end.Reason, wire.Timeout)
			want := wire.Limit{Time: 100 * time.Millisecond, SetBy: e.by}
			assert.Equal(t, "the limit", *end.Limit, want)
			assert.Equal(t, "the recorded limit", *r.lastRecord().Limit, want)
			r.remove("c", "")
			assert.Equal(t, "the notice", r.read("c.err"), "bellglass: timed out after 100ms ("+e.source+")\n")
			r.wantEvents("create start outcome exit:c delete")
		})
	}
}

func TestExecsTimeoutSparesItsContainer(t *testing.T) {
	r := newRig(t)
	r.run("c")
	r.serveControl("c")
	r.runExec("c", "e", env(wire.EnvTimeout+"=100ms"))
	status, end := r.ended("c", "e")
	assert.Equal(t, "the exit status", status, wire.StatusKilled)
	assert.Equal(t, "the process", end.ID, "e")
	assert.Equal(t, "the limit", *end.Limit, wire.Limit{Time: 100 * time.Millisecond, SetBy: wire.ByCaller})
	assert.Equal(t, "the container's status", r.status("c", ""), "RUNNING")
}

func TestIdleContainerEnds(t *testing.T) {
	r := newRig(t)
	r.run("c", env(wire.EnvIdleTimeout+"=100ms"))
	status, end := r.ended("c", "")
	assert.Equal(t, "the exit status", status, wire.StatusKilled)
	assert.Equal(t, "the reason", end.Reason, wire.Idle)
	wantCode(t, r.exec("c", "late"), codes.FailedPrecondition)
	assert.Equal(t, "what an exec is told", *r.outcome().ContainerEnd, wire.Ending{Reason: wire.Idle, Detail: "idle for 100ms"})
}

func (r *rig) killFromOutside(id string) {
	pid, err := strconv.Atoi(r.read(id + ".pid"))
	assert.NoError(r.t, err)
	assert.NoError(r.t, unix.Kill(pid, unix.SIGKILL))
}

func TestOutOfMemorySaysWhoSetTheLimit(t *testing.T) {
	for asked, want := range map[units.Size]wire.Limit{
		0:               {Memory: 512 * units.MiB, SetBy: wire.ByProfile},
		128 * units.MiB: {Memory: 128 * units.MiB, SetBy: wire.ByCaller},
		units.GiB:       {Memory: 512 * units.MiB, SetBy: wire.ByProfile},
	} {
		t.Run(asked.String(), func(t *testing.T) {
			r := newRig(t)
			r.configure("default_profile = 'strict'")
			r.run("c", func(s *specs.Spec, _ *task.CreateTaskRequest) {
				s.Linux.Resources = &specs.LinuxResources{Memory: &specs.LinuxMemory{Limit: new(int64(asked))}}
			})
			r.cgroup.kills.Add(1)
			r.killFromOutside("c")
			_, end := r.ended("c", "")
			assert.Equal(t, "the reason", end.Reason, wire.OutOfMemory)
			assert.Equal(t, "the limit", *end.Limit, want)
			r.wantEvents("create start oom outcome exit:c")
		})
	}
}

func TestSandboxEndedFromOutsideIsAFailure(t *testing.T) {
	r := newRig(t)
	r.run("c")
	r.killFromOutside("c")
	_, end := r.ended("c", "")
	assert.Equal(t, "the reason", end.Reason, wire.SandboxFailed)
	assert.Contains(t, end.Detail, "ended from outside")
}

func TestPodOutlivesItsContainers(t *testing.T) {
	r := newRig(t)
	r.run("pod", inPod("sandbox"))
	r.write("fail-create", "no room")
	assert.Contains(t, r.create("broken", inPod("container")).Error(), "no room")
	assert.NoError(t, unix.Unlink(r.file("fail-create")))
	r.run("app", inPod("container"), script("echo out; exit 5"))
	assert.Equal(t, "the exit status", r.wait("app", ""), 5)
	r.remove("app", "")
	assert.Equal(t, "the output", r.read("app.out"), "out\n")
	assert.Equal(t, "the pod's status", r.status("pod", ""), "RUNNING")
	assert.Equal(t, "the cgroup exists", r.cgroup.exists.Load(), true)
	assert.Equal(t, "runsc's deletes", strings.Count(r.read("calls"), "delete"), 2)

	assert.NoError(t, r.create("unstarted", inPod("container")))
	assert.NoError(t, r.kill("pod", "", unix.SIGKILL))
	assert.Equal(t, "the exit status", r.wait("unstarted", ""), wire.StatusKilled)
}

func TestFailedDeleteCanBeRepeated(t *testing.T) {
	r := newRig(t)
	r.run("c", command("true"))
	r.wait("c", "")
	r.cgroup.closeError = errors.New("busy")
	_, err := r.Delete(r.ctx, &task.DeleteRequest{ID: "c"})
	assert.Equal(t, "the error", errors.Is(err, r.cgroup.closeError), true)
	r.cgroup.closeError = nil
	r.remove("c", "")
	r.wantEvents("create start exit:c delete")
	r.nothingLeft("c")
}
