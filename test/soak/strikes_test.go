//go:build e2e

package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	containerd "github.com/containerd/containerd/v2/client"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/harness"
)

func isShim(p harness.Process) bool { return strings.HasPrefix(p.Name, "containerd-shim") }

func isRunsc(p harness.Process) bool {
	return len(p.Args) > 0 && strings.HasSuffix(p.Args[0], "/runsc")
}

func isSandbox(p harness.Process) bool { return slices.Contains(p.Args, "boot") }

func isGofer(p harness.Process) bool { return slices.Contains(p.Args, "gofer") }

// find lists the rig's own processes that match.
func (r *rig) find(match func(harness.Process) bool) (pids []string) {
	r.t.Helper()
	processes, err := r.Processes()
	r.check(err)
	for _, process := range processes {
		if match(process) {
			pids = append(pids, strconv.Itoa(process.PID))
		}
	}
	return pids
}

// signal waits for a victim to exist, and reports whether one did before the call ended.
func (r *rig) signal(ended context.Context, name string, match func(harness.Process) bool) bool {
	for ; ended.Err() == nil; time.Sleep(2 * time.Millisecond) {
		if pids := r.find(match); len(pids) > 0 {
			return r.Run("sh", append([]string{"-c", `kill -s "$0" "$@"; true`, name}, pids...)...).Status == 0
		}
	}
	return false
}

// A target is a call that a fault is to strike.
type target struct {
	cancel context.CancelFunc
	ended  context.Context
}

// A fault reports whether it hit anything.
type fault func(*rig, target) bool

func killing(match func(harness.Process) bool) fault {
	return func(r *rig, at target) bool { return r.signal(at.ended, "KILL", match) }
}

const runscKilled = "runsc killed"

// wrapRunsc has the shim run runsc for each start and exec, as it does any but its own.
func (r *rig) wrapRunsc() {
	r.Write(r.t, "/etc/runsc-wrapped", "#!/bin/sh\nexec "+harness.Tool("bin/runsc")+` "$@"`+"\n")
	r.Write(r.t, "/etc/bellglass/config.toml", "version = 1\n[runsc]\npath = \"/etc/runsc-wrapped\"\n")
	r.Host(r.t, "chmod 755 /etc/runsc-wrapped")
}

var faults = map[string]fault{
	"shim killed":    killing(isShim),
	runscKilled:      killing(isRunsc),
	"sandbox killed": killing(isSandbox),
	"gofer killed":   killing(isGofer),
	"containerd killed": func(r *rig, _ target) bool {
		r.Containerd.Kill()
		r.check(r.StartContainerd())
		return true
	},
	"request cancelled": func(_ *rig, at target) bool {
		at.cancel()
		return true
	},
	// Nothing tells a frozen sandbox from a slow one, so the client gives up.
	"sandbox frozen": func(r *rig, at target) bool {
		hit := r.signal(at.ended, "STOP", isSandbox)
		time.Sleep(200 * time.Millisecond)
		at.cancel()
		return hit
	},
}

// A call is prepared in peace, and then done under a fault.
type call func(r *rig, j job) (containerd.Container, func(context.Context) (ending, error))

var callKinds = map[string]call{
	"run": func(r *rig, j job) (containerd.Container, func(context.Context) (ending, error)) {
		container := r.container(j.id, j.script)
		return container, func(ctx context.Context) (ending, error) { return r.run(ctx, container) }
	},
	"exec": func(r *rig, j job) (containerd.Container, func(context.Context) (ending, error)) {
		container, task := r.detach("exec sleep 86400")
		return container, func(ctx context.Context) (ending, error) { return r.exec(ctx, task, j.id, j.script) }
	},
}

func TestFaultsAtRandomMoments(t *testing.T) {
	for name, strike := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			if name == runscKilled {
				r.wrapRunsc()
			}
			for _, kind := range []string{"run", "exec"} {
				span, _ := r.strikeOnce(callKinds[kind], 0, func(*rig, target) bool { return false })
				hits := 0
				for round := range *strikes {
					// One moment from each equal part of the call's time.
					delay := time.Duration((float64(round) + r.random.Float64()) / float64(*strikes) * float64(span))
					if _, hit := r.strikeOnce(callKinds[kind], delay, strike); hit {
						hits++
					}
				}
				if hits == 0 {
					t.Errorf("no %s was ever hit", kind)
				}
				t.Logf("%d of %d %ss were hit", hits, *strikes, kind)
			}
			r.wantWorking()
		})
	}
}

func (r *rig) strikeOnce(prepare call, delay time.Duration, strike fault) (took time.Duration, hit bool) {
	r.t.Helper()
	j := r.newJob()
	// Long enough for a fault to find the program running.
	j.script = "sleep 0.1; " + j.script
	container, do := prepare(r, j)
	ctx, cancel := r.context()
	defer cancel()
	ended, end := context.WithCancel(context.Background())
	var got ending
	var err error
	go func() {
		defer end()
		start := time.Now()
		got, err = do(ctx)
		took = time.Since(start)
	}()
	time.Sleep(delay)
	hit = strike(r, target{cancel, ended})
	<-ended.Done()

	verdict := j.judge(got, err)
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		verdict = fmt.Errorf("the call outlasted %v: %w", patience, err)
	case hit && err != nil:
		verdict = nil // an error is a true answer
	case hit && verdict != nil && got.status == statusKilled:
		verdict = nil
		if !strings.Contains(got.stderr, "bellglass: ") && r.exitRecord(container.ID()).Reason != wire.SandboxFailed {
			verdict = fmt.Errorf("%v, and neither that nor the audit log says why", got)
		}
	}
	if err := errors.Join(verdict, r.remove(container), r.noLeaksAfter(err)); err != nil {
		r.check(fmt.Errorf("%s, struck after %v: %w", j.id, delay, err))
	}
	return took, hit
}
