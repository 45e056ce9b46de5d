//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	cgroup1 "github.com/containerd/cgroups/v3/cgroup1/stats"
	cgroup2 "github.com/containerd/cgroups/v3/cgroup2/stats"
	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/containerd/typeurl/v2"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const mebibyte = 1 << 20

// usage is what a task's stats say, on either kind of cgroup.
type usage struct{ memory, memoryLimit, cpu, throttled uint64 }

func (a api) usage(t *testing.T, task containerd.Task) usage {
	t.Helper()
	metric, err := task.Metrics(a.ctx)
	assert.NoError(t, err)
	stats, err := typeurl.UnmarshalAny(metric.Data)
	assert.NoError(t, err)
	switch s := stats.(type) {
	case *cgroup1.Metrics:
		memory, cpu := s.GetMemory().GetUsage(), s.GetCPU()
		return usage{memory.GetUsage(), memory.GetLimit(), cpu.GetUsage().GetTotal(), cpu.GetThrottling().GetThrottledPeriods()}
	case *cgroup2.Metrics:
		memory, cpu := s.GetMemory(), s.GetCPU()
		return usage{memory.GetUsage(), memory.GetUsageLimit(), cpu.GetUsageUsec(), cpu.GetNrThrottled()}
	}
	t.Fatalf("no client reads stats of type %T", stats)
	return usage{}
}

// wantForksToStop checks the output of `guest spawn`.
func wantForksToStop(t *testing.T, result harness.Result, limit int) {
	t.Helper()
	var started int
	// The guest's own threads count too.
	if _, err := fmt.Sscanf(result.OK(t), "%d EAGAIN", &started); err != nil || started >= limit || started < limit-32 {
		t.Fatalf("want EAGAIN just short of %d processes from %v", limit, result)
	}
}

func TestForksStopAtTheLimitAndTheSandboxLives(t *testing.T) {
	b := newBed(t, nil)
	b.NerdctlRun(busybox, "guest", "spawn", "300").Prints(t, "300 ok")
	wantForksToStop(t, b.NerdctlRun("--pids-limit=128", busybox, "guest", "spawn", "300"), 128)

	id := b.Idle(t, "--pids-limit=128")
	wantForksToStop(t, b.Exec(id, "guest", "spawn", "300"), 128)
	b.Exec(id, "echo", "alive").Prints(t, "alive")
}

func TestDefaultProcessLimit(t *testing.T) {
	b := newBed(t, nil)
	b.Runc().NerdctlRun(busybox, "guest", "spawn", "1100").Prints(t, "1100 ok")
	wantForksToStop(t, b.NerdctlRun(busybox, "guest", "spawn", "1100"), 1024)
}

func TestFullScratchIsAnErrorAndTheSandboxLives(t *testing.T) {
	b := newBed(t, nil)
	b.Sh("dd if=/dev/zero of=/tmp/file bs=1M count=200").OK(t)

	// All of them at once must still fit.
	id := b.Idle(t, "--memory=128m", "--tmpfs=/scratch")
	for _, folder := range []string{"/tmp", "$HOME", "/var/tmp", "/dev/shm", "/scratch"} {
		b.Exec(id, "sh", "-c", "dd if=/dev/zero of="+folder+"/file bs=1M count=600").Fails(t, "No space left on device")
	}
	b.Exec(id, "echo", "alive").Prints(t, "alive")
}

func TestMemoryLimit(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[limits]\nmemory = \"192MiB\""))
	b.Runc().NerdctlRun(busybox, "guest", "allocate", "400").Prints(t, "allocated")
	b.NerdctlRun(busybox, "guest", "allocate", "100").Prints(t, "allocated")
	b.NerdctlRun(busybox, "guest", "allocate", "400").Exits(t, 137)
	// A caller may ask for less than the ceiling, but not for more.
	b.NerdctlRun("--memory=80m", busybox, "guest", "hold", "100").Exits(t, 137)
	b.NerdctlRun("--memory=1g", busybox, "guest", "allocate", "400").Exits(t, 137)
}

func TestCPULimit(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[limits]\ncpus = 0.2"))
	a := newAPI(t, b)
	task := a.running(t, "busy")
	before := a.usage(t, task).throttled
	assert.NoError(t, a.exec(t, task, "spin", "exec guest spin 3600", cio.NullIO).Start(a.ctx))
	harness.Eventually(t, func() error {
		if a.usage(t, task).throttled < before+10 {
			return errors.New("a busy loop is not throttled")
		}
		return nil
	})
}

func TestOpenFilesLimit(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[limits]\nopen_files = 256"))
	const script = "ulimit -Hn; ulimit -n 512 2>/dev/null || echo capped"
	b.Runc().Sh(script, "--ulimit=nofile=1000").Prints(t, "1000")
	b.Sh(script, "--ulimit=nofile=1000").Prints(t, "256\ncapped")
	b.Exec(b.Idle(t), "sh", "-c", script).Prints(t, "256\ncapped")
}

func TestStats(t *testing.T) {
	b := newBed(t, nil)
	a := newAPI(t, b)
	task := a.running(t, "measured")
	before := a.usage(t, task)
	assert.Equal(t, "the default memory limit", before.memoryLimit, 2048*mebibyte)

	a.finish(t, a.exec(t, task, "fill", "dd if=/dev/zero of=/dev/shm/file bs=1M count=48", cio.NullIO))
	if after := a.usage(t, task); after.memory < before.memory+32*mebibyte || after.cpu <= before.cpu {
		t.Errorf("storing 48 MiB took the stats from %+v to %+v", before, after)
	}
	assert.Contains(t, b.Nerdctl("stats", "--no-stream", b.Idle(t, "--memory=256m")).OK(t), "/ 256MiB")
}

func TestUpdateStaysUnderTheCeiling(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[limits]\nmemory = \"512MiB\""))
	a := newAPI(t, b)
	task := a.running(t, "updated", oci.WithMemoryLimit(256*mebibyte))
	update := func(limit int64) error {
		return task.Update(a.ctx, containerd.WithResources(&specs.LinuxResources{Memory: &specs.LinuxMemory{Limit: &limit}}))
	}
	for _, limit := range []int64{384 * mebibyte, 192 * mebibyte} {
		assert.NoError(t, update(limit))
		assert.Equal(t, "the memory limit", a.usage(t, task).memoryLimit, uint64(limit))
	}
	// To refuse these and to lower them are both right.
	for _, limit := range []int64{4096 * mebibyte, -1, 0} {
		err := update(limit)
		if got := a.usage(t, task).memoryLimit; got == 0 || got > 512*mebibyte {
			t.Errorf("an update to %d (error: %v) lifted the limit to %d", limit, err, got)
		}
	}
}

// At the host's pids limit gVisor crashes, so a caller's figure must never become it.
func TestUpdateOfTheProcessLimitDoesNotEndTheSandbox(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	updated := b.Nerdctl("update", "--pids-limit=40", id)
	assert.NoError(t, updated.Err)
	b.Exec(id, "guest", "spawn", "100").OK(t)
	b.Exec(id, "echo", "alive").Prints(t, "alive")
}

func TestCommandsWorkUpToTheirLimit(t *testing.T) {
	b := newBed(t, nil)
	a := newAPI(t, b)
	task := a.running(t, "roomy")
	for id, words := range map[string]int{"within": 20, "beyond": 21} {
		// The status is the number of words that arrived.
		args := append([]string{"sh", "-c", "exit $#", "sh"}, slices.Repeat([]string{strings.Repeat("a", 100<<10)}, words)...)
		first, createErr := a.container(t, id, "", oci.WithProcessArgs(args...)).NewTask(a.ctx, cio.NullIO)
		exec, execErr := task.Exec(a.ctx, id, &specs.Process{Args: args, Cwd: "/"}, cio.NullIO)
		if id == "beyond" {
			assert.Contains(t, fmt.Sprint(createErr), "the limit is 2MiB")
			assert.Contains(t, fmt.Sprint(execErr), "the limit is 2MiB")
			continue
		}
		assert.NoError(t, errors.Join(createErr, execErr))
		assert.Equal(t, "the first process's status", a.finish(t, first), uint32(words))
		assert.Equal(t, "the exec's status", a.finish(t, exec), uint32(words))
	}
}
