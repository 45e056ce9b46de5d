//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/containerd/containerd/v2/pkg/cio"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// trees each leave sleepers that a kill of the first process, or of its group, would miss.
var trees = map[string]string{
	"a pipeline":       "sleep 777 | sleep 777 &",
	"other sessions":   "setsid sh -c 'sleep 777 & setsid sleep 777' &",
	"endless forks":    "setsid sh -c 'while :; do sleep 777 & sleep 0.05; done' &",
	"a hopping parent": "hop() { (hop) & }; (hop); sleep 777 &",
	"a stopped child":  "sleep 777 & kill -STOP $!;",
}

// others counts the live processes but for the first, a spared `sleep 888`, and itself.
const others = `ps -o stat,args >/tmp/ps; grep -cvE '^Z|^STAT|sleep (3600|888)|ps -o' /tmp/ps || true`

func TestKillEndsExactlyTheCallsTree(t *testing.T) {
	for name, written := range map[string]files{"with the log": nil, "without it": {configPath: "version = 1\naudit_dir = \"none\"\n"}} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t, written)
			a := newAPI(t, b)
			task := a.running(t, "kept")
			count := func(script string) harness.Result {
				return b.Ctr("task", "exec", "--exec-id=count", "kept", "sh", "-c", script)
			}
			count("sleep 888 >/dev/null 2>&1 &").OK(t)
			for name, script := range trees {
				var output harness.Buffer
				call := a.exec(t, task, "call", script+" echo begun; sleep 777", a.fifos(cio.WithStreams(nil, &output, &output)))
				assert.NoError(t, call.Start(a.ctx))
				awaitOutput(t, output.String, "begun")
				if count(others).OK(t) == "0" {
					t.Fatalf("%s: the count sees nothing", name)
				}
				assert.NoError(t, call.Kill(a.ctx, syscall.SIGKILL))
				assert.Equal(t, name+": the status", a.collect(t, call), 137)
				assert.Equal(t, name+": processes left", count(others).OK(t), "0")
			}
			count("ps | grep -c 'sleep 88[8]'").Prints(t, "1")
		})
	}
}

func TestTimedExecSharesTheProcessesAndTakesItsOwnAlong(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	timed := func(script string, flags ...string) harness.Result {
		return b.Nerdctl(append(append([]string{"exec", "--env=BELLGLASS_TIMEOUT=1h"}, flags...), id, "sh", "-ec", script)...)
	}
	const background = "setsid sleep 777 >/dev/null 2>&1 & echo $!"
	timed(background).OK(t)
	b.Exec(id, "sh", "-c", others).Prints(t, "0")

	earlier := timed(background, "--env=BELLGLASS_KEEP_BACKGROUND=1").OK(t)
	b.Exec(id, "sh", "-c", others).Prints(t, "1")
	timed(`cat /proc/$$/comm /proc/1/comm; kill `+earlier).Prints(t, "sh\nsleep")
	harness.Eventually(t, func() error { return assert.Mismatch("processes", b.Exec(id, "sh", "-c", others).OK(t), "0") })
}

// While the shim is stopped, gVisor fills the trace socket and then drops events.
func TestTreeEndsThoughItsBirthsWereLost(t *testing.T) {
	b := newBed(t, nil)
	a := newAPI(t, b)
	task := a.running(t, "lossy")
	look := func(script string) harness.Result {
		return b.Ctr("task", "exec", "--exec-id=look", "lossy", "sh", "-c", script)
	}
	look("sleep 888 >/dev/null 2>&1 &").OK(t)
	// Large arguments fill the socket soon. The last program's name tells the host that all is done.
	call := a.exec(t, task, "call", `until [ -e /tmp/go ]; do sleep 0.1; done; sleep 1
		big=$(printf %060000d 0); for i in 1 2 3 4 5; do /bin/true $big; done
		sleep 777 & (setsid sleep 777 &)
		exec guest spin 3600`, cio.NullIO)
	assert.NoError(t, call.Start(a.ctx))
	look("touch /tmp/go").OK(t)
	shim := shimPID(t, b)
	b.Host(t, "kill -STOP "+shim)
	runsc := fmt.Sprintf("cd /run/containerd/io.containerd.runtime.v2.task/default/lossy/bellglass; timeout 20 %s --root=/proc/self/cwd/state ps lossy", harness.Tool("bin/runsc"))
	err := harness.Await(harness.DefaultTimeout, func() error { return assert.Missing(b.Script(runsc).Stdout, "guest") })
	b.Host(t, "kill -CONT "+shim)
	assert.NoError(t, err)

	assert.NoError(t, call.Kill(a.ctx, syscall.SIGKILL))
	a.collect(t, call)
	look(others).Prints(t, "0")
	look("ps | grep -c 'sleep 88[8]'").Prints(t, "1")
	if log := b.Host(t, "cat "+harness.AuditDir+"/*"); !strings.Contains(log, `"event":"dropped"`) || strings.Contains(log, `["sleep","777"]`) {
		t.Error("no birth was lost, so this proved nothing")
	}
}

func TestKeptSandboxsFirstProcessCannotBeKilledFromInside(t *testing.T) {
	b := newBed(t, nil)
	kept, plain := b.Idle(t, "--env=BELLGLASS_IDLE_TIMEOUT=1h"), b.Idle(t)
	b.Exec(kept, "sh", "-ec", "kill -TERM 1; kill -STOP 1; kill -KILL 1; sleep 0.5").OK(t)
	b.Exec(kept, "echo", "alive").Prints(t, "alive")
	b.Exec(plain, "kill", "-KILL", "1")
	b.AwaitStatus(t, plain, "exited")
}
