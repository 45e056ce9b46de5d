package shim

import (
	"encoding/json"
	"os"
	"testing"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

// holdLifeline serves every process that starts from now on.
func (r *rig) holdLifeline() *os.File {
	assert.NoError(r.t, unix.Mkfifo(r.file(wire.Lifeline), 0o600))
	line, err := os.OpenFile(r.file(wire.Lifeline), os.O_RDONLY|unix.O_NONBLOCK, 0)
	assert.NoError(r.t, err)
	r.t.Cleanup(func() { _ = line.Close() })
	return line
}

func TestLifelineCarriesTheOutcome(t *testing.T) {
	r := newRig(t)
	line := r.holdLifeline()
	r.run("c", script("exit 3"))
	var end wire.Outcome
	assert.NoError(t, json.NewDecoder(line).Decode(&end))
	assert.Equal(t, "the reason", end.Reason, wire.Exited)
	assert.Equal(t, "the status", end.ExitStatus, 3)
}

func TestClientThatLetsGoCancelsItsCall(t *testing.T) {
	for name, early := range map[string]bool{"before the start": true, "after the start": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.run("c")
			r.serveControl("c")
			line := r.holdLifeline()
			if early {
				assert.NoError(t, line.Close())
			}
			r.runExec("c", "e")
			_ = line.Close()
			_, end := r.ended("c", "e")
			assert.Equal(t, "the reason", end.Reason, wire.Cancelled)
			assert.Equal(t, "the container's status", r.status("c", ""), "RUNNING")
		})
	}
}

func TestDetachedCallOutlivesItsLifeline(t *testing.T) {
	r := newRig(t)
	r.run("c")
	r.serveControl("c")
	line := r.holdLifeline()
	r.runExec("c", "e")
	_, err := r.ResizePty(r.ctx, &task.ResizePtyRequest{ID: "c", ExecID: "e", Width: wire.DetachWidth})
	assert.NoError(t, err)
	assert.NoError(t, line.Close())
	assert.NoError(t, r.kill("c", "e", unix.SIGKILL))
	r.eventually(func() error { return assert.Mismatch("the last record's reason", r.lastRecord().Reason, wire.Killed) })
}

func TestWhichExecsTakeTheirChildrenAlong(t *testing.T) {
	for name, e := range map[string]struct {
		env  []string
		want string
	}{
		"untimed":  {nil, "[]"},
		"timed":    {[]string{wire.EnvTimeout + "=1h"}, "[Processes Signal Processes]"},
		"but kept": {[]string{wire.EnvTimeout + "=1h", wire.EnvKeepBackground + "=1"}, "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.run("c")
			control := r.serveControl("c")
			r.runExec("c", "e", command("true"), env(e.env...))
			assert.Equal(t, "the exit status", r.wait("c", "e"), 0)
			assert.Equal(t, "the calls to gVisor", control.heard(), e.want)
		})
	}
}

func TestSandboxEndsIfATreeCannot(t *testing.T) {
	r := newRig(t)
	r.run("c")
	r.runExec("c", "e", command("true"), env(wire.EnvTimeout+"=1h"))
	_, end := r.ended("c", "")
	assert.Equal(t, "the reason", end.Reason, wire.SandboxFailed)
}

func TestExecIsToldThatItsContainerEnded(t *testing.T) {
	r := newRig(t)
	r.run("c", script("exit 4"))
	r.wait("c", "")
	assert.Contains(t, r.exec("c", "late").Error(), "cannot exec in a stopped state", "status 4")
	assert.Equal(t, "the container's reason", r.outcome().ContainerEnd.Reason, wire.Exited)
}
